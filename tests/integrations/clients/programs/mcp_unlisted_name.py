import asyncio
import contextlib

from mcp import Client, StdioServerParameters
from mcp_target import stdio


async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.list_tools()
        with contextlib.suppress(Exception):
            await client.call_tool("echo(text='MARKER')", {})


asyncio.run(main())
