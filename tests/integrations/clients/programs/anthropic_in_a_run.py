import anthropic
from question import ASK

import agenthood

with agenthood.run("traced"):
    anthropic.Anthropic().messages.create(**ASK, max_tokens=9)
