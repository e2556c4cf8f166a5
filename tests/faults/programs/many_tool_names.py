from caps import cap_memory_and_cpu

import agenthood

cap_memory_and_cpu()
with agenthood.run("a"):
    for number in range(100_000):
        agenthood.tool(name=f"tool-{number}")(abs)(1)
