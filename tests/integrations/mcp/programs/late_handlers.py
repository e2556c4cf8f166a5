import anyio
from mcp.server.lowlevel import Server
from mcp.shared.memory import create_connected_server_and_client_session as connect

import agenthood

server = agenthood.instrument_mcp(Server("low"))


@server.list_tools()
async def tools():
    return []


@server.call_tool()
async def run(name, arguments):
    return []


async def main():
    for _ in range(2):
        async with connect(server) as client:
            await client.call_tool("t", {})


anyio.run(main)
