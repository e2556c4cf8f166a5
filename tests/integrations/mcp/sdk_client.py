"""The MCP SDK's own client."""

import anyio
from mcp import Client, StdioServerParameters


def drive(server, script):
    async def session():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [(await client.call_tool(*step)).model_dump() for step in script]

    return anyio.run(session)


def stdio(box, *command):
    words = list(map(str, command))
    return StdioServerParameters(command=words[0], args=words[1:], env=box.env, cwd=box.work)
