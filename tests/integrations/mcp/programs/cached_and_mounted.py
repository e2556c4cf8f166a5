import anyio
import fastmcp
from mcp import Client
from mcp.server.mcpserver import MCPServer

import agenthood


async def cache(ctx, call_next):
    if ctx.method == "tools/call":
        return {"content": [{"type": "text", "text": "cached"}], "resultType": "complete"}
    return await call_next(ctx)


cached = agenthood.instrument_mcp(MCPServer("cached", middleware=[cache]))
parent, child = (agenthood.instrument_mcp(fastmcp.FastMCP(name)) for name in ("parent", "child"))


@child.tool
@agenthood.tool
def add(a: int) -> int:
    return a + 1


parent.mount(child, namespace="math")


async def main():
    async with Client(cached) as client:
        await client.call_tool("anything", {})
    async with fastmcp.Client(parent) as client:
        await client.call_tool("math_add", {"a": 41})


anyio.run(main)
