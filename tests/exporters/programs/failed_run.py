import agenthood

with agenthood.run("a"):
    raise ZeroDivisionError
