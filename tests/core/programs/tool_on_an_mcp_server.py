from __future__ import annotations

import asyncio
import inspect
from typing import Literal

from mcp import Client
from mcp.server.mcpserver import Context, MCPServer

import agenthood


async def paint(shade: Literal["red"], ctx: Context) -> str:
    "Paint it."
    assert isinstance(ctx, Context)
    return shade


wrapped = agenthood.tool(paint)
assert inspect.iscoroutinefunction(wrapped) and wrapped.__globals__ is paint.__globals__


async def describe(function):
    server = MCPServer("s")
    server.tool()(function)
    async with Client(server) as client:
        result = await client.call_tool("paint", {"shade": "red"})
        return (await client.list_tools()).tools, result.content


assert asyncio.run(describe(wrapped)) == asyncio.run(describe(paint))
