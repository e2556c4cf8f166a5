import agenthood
from agenthood.core import worker
from agenthood.measure import payloads

worker.POLL_SECONDS, count = 60, payloads.count_tokens


def interrupted(*arguments):
    payloads.count_tokens = count
    raise KeyboardInterrupt


payloads.count_tokens = interrupted
with agenthood.run("a"):
    agenthood.tool(len)("x")
