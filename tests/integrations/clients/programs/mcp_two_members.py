import asyncio

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_target import stdio

import agenthood

agenthood.instrument()


async def shop(session, member, text):
    async with agenthood.run(member):
        for _ in range(20):
            assert (await session.call_tool("echo", {"text": text})).content[0].text == text
        await asyncio.wait([hung := asyncio.ensure_future(session.call_tool("hang"))], timeout=0.1)
        await session.call_tool("fail", {"text": "no"})  # by its answer, the server has had the other call
        hung.cancel()
        await asyncio.wait([hung])


async def main():
    async with stdio_client(StdioServerParameters(**stdio)) as pipes, ClientSession(*pipes) as session:
        await session.initialize()
        await asyncio.gather(shop(session, "ann", "a" * 5), shop(session, "bob", "b" * 300_000))


asyncio.run(main())
