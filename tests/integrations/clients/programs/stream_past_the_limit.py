import anthropic
from question import ASK

from agenthood.formats import reply

reply.HEAD_BYTES = reply.TAIL_BYTES = 1000
list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
