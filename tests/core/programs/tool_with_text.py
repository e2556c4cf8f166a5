import agenthood


class Table:
    def __str__(self):
        return "a | b"


for text in (str, None, lambda table: 1 / 0):
    assert type(agenthood.tool(name="table", text=text)(lambda: Table())()) is Table
list(agenthood.tool(name="rows", text=str)(lambda: (yield from [Table(), Table()]))())
