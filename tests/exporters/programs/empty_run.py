import agenthood

with agenthood.run("m"):
    pass
