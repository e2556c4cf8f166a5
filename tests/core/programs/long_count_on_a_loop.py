import asyncio

from echoing import echo

import agenthood
from agenthood.core import threads, worker

worker.POLL_SECONDS, threads.LOOP_WAIT_SECONDS = 60, 60


async def yields(text):
    turns = []
    asyncio.get_running_loop().call_soon(turns.append, 1)
    async with agenthood.run("a"):
        echo(text)
    return bool(turns)


agenthood.count_tokens("warm")
assert not asyncio.run(yields("word " * 10))
threads.LOOP_WAIT_SECONDS = 0
assert asyncio.run(yields("word " * 10**5))
