import anthropic
from question import ASK

for _ in range(2):
    list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
