import agenthood

for name in ("审查", "写作", "é" * 5000 + "a", "é" * 5000 + "b"):
    with agenthood.run(name):
        agenthood.tool(name=name, server=name)(dict.fromkeys)("x")
