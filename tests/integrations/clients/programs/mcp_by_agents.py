import asyncio

from agents import Agent, Runner
from agents.mcp import MCPServerStdio
from mcp_target import stdio


async def main():
    async with MCPServerStdio(stdio, client_session_timeout_seconds=60) as server:
        await Runner.run(Agent(name="shopper", model="nova", mcp_servers=[server]), "Go")


asyncio.run(main())
