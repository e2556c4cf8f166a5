import anthropic
import pytest
from question import ASK

for _ in range(3):
    with pytest.raises(anthropic.APIError):
        list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
