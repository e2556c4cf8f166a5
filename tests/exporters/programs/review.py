import agenthood


@agenthood.tool
def search(query):
    return "three small words"


with agenthood.run("reviewer"):
    search("flaky")
