import asyncio
import sys

from mcp import Client, StdioServerParameters
from mcp_target import stdio


async def main():
    async with Client(StdioServerParameters(**stdio)) as client:
        await client.call_tool("echo", {"text": sys.argv[2]})


asyncio.run(main())
