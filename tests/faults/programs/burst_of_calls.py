from caps import cap_memory_and_cpu

import agenthood

cap_memory_and_cpu()
page = agenthood.tool(name="page")(lambda number: "word " * 20_000 + str(number % 10))
with agenthood.run("a"):
    for number in range(20_000):  # 2 GB in all
        page(number)
