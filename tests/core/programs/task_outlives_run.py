import asyncio

from echoing import echo

import agenthood


async def main():
    ended = asyncio.Event()

    async def late():
        await ended.wait()
        echo("x")

    async with agenthood.run("a"):
        task = asyncio.create_task(late())
    ended.set()
    await task


asyncio.run(main())
