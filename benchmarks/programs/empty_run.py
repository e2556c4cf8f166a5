import agenthood

with agenthood.run("a"):
    pass
