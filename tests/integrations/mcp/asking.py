"""A server whose tool takes two rounds: `asking.py` on stdio, or `asking.py PORT`, instrumented, on HTTP."""

import sys

import anyio
import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

import agenthood


async def tools(ctx, params):
    return types.ListToolsResult(tools=[types.Tool(name="ask", input_schema={"type": "object"})])


async def ask(ctx, params):
    if not params.request_state:
        return types.InputRequiredResult(request_state="half")
    return types.CallToolResult(content=[types.TextContent(type="text", text="whole")])


async def on_stdio():
    async with stdio_server() as pipes:
        await server.run(*pipes, server.create_initialization_options())


server = Server("low", on_list_tools=tools, on_call_tool=ask)
if sys.argv[1:]:
    uvicorn.run(
        agenthood.instrument_mcp(server).streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1])
    )
else:
    anyio.run(on_stdio)
