import anyio
from mcp import Client
from mcp.server.mcpserver import MCPServer

import agenthood
from agenthood.measure import payloads

server = agenthood.instrument_mcp(MCPServer("shop"), name="renamed")
server.add_tool(lambda: "fine", "good")
server.add_tool(lambda: "poison", "bad")
count = payloads.count_tokens
payloads.count_tokens = lambda text, model: 1 / 0 if text == "poison" else count(text, model)


async def main():
    async with Client(server) as client:
        for name in ["good"] * 99 + ["bad"]:
            result = await client.call_tool(name, {})
        print(result.content[0].text)


anyio.run(main)
