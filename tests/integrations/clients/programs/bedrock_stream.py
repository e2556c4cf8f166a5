import os

import anthropic
from question import ASK

client = anthropic.AnthropicBedrock(
    base_url=os.environ["ANTHROPIC_BASE_URL"], api_key="none", aws_region="us-east-1"
)
assert len(list(client.messages.create(**ASK, max_tokens=9, stream=True))) == 15
