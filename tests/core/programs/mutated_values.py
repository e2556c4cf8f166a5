import agenthood


@agenthood.tool
def drain(rows):
    rows.clear()
    return rows


drain([1, 2]).extend(range(1000))
