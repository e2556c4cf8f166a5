import asyncio

from echoing import echo

import agenthood

shared = agenthood.run("shared")


async def work(runner, calls):
    async with runner:
        for _ in range(calls):
            await asyncio.sleep(0)
            await asyncio.to_thread(echo, "x")
        if calls == 1:
            raise KeyError


async def main():
    jobs = map(work, [agenthood.run("a"), agenthood.run("b"), shared, shared], [3, 5, 1, 6])
    await asyncio.gather(*jobs, return_exceptions=True)


asyncio.run(main())
