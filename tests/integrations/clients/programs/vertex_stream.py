import os

import anthropic
from question import ASK

client = anthropic.AnthropicVertex(
    base_url=os.environ["ANTHROPIC_BASE_URL"], access_token="none", region="r", project_id="p"
)
list(client.messages.create(**ASK, max_tokens=9, stream=True))
