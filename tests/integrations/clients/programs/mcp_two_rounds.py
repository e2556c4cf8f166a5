import asyncio

from mcp import Client, StdioServerParameters
from mcp_target import stdio


async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.call_tool("ask", {"a": 1})


asyncio.run(main())
