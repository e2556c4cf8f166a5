import agenthood

with agenthood.run("a"):
    assert agenthood.tool(len)("xy") == 2
