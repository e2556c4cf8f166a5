import agenthood

assert agenthood.tool(lambda number: True)(10**5000)
