from caps import cap_memory_and_cpu

import agenthood

cap_memory_and_cpu()
value = 1
for _ in range(10_000):
    value = {"a": value}
assert agenthood.tool(lambda value: value)(value) is value
