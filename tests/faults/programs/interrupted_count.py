import agenthood
from agenthood.measure import payloads

count = payloads.count_tokens


def interrupted(*arguments):
    payloads.count_tokens = count
    raise KeyboardInterrupt


payloads.count_tokens = interrupted
with agenthood.run("a"):
    agenthood.tool(len)("x")
