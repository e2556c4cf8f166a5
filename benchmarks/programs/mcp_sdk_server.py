import sys

from mcp.server.mcpserver import MCPServer
from mcp_answers import text

import agenthood

server = MCPServer("bench")


@server.tool()
async def read(size: int) -> str:
    return text(size)


if sys.argv[1:]:
    agenthood.instrument_mcp(server)
server.run()
