import agenthood

agenthood.tool(name="outer")(lambda: agenthood.tool(abs)(1))()
