import agenthood
import agenthood_exporters

assert "installed" in agenthood.__file__ and "installed" in agenthood_exporters.__file__
with agenthood.run("packaged"):
    agenthood.tool(name="search")(lambda: "three small words")()
