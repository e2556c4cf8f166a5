import asyncio

from echoing import echo

import agenthood


async def yields(text):
    turns = []
    asyncio.get_running_loop().call_soon(turns.append, 1)
    async with agenthood.run("a"):
        echo(text)
    return bool(turns)


assert not asyncio.run(yields("word " * 10))
assert asyncio.run(yields("word " * 10**5))
