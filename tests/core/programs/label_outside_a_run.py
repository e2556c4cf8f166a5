import asyncio

from spending import echo

import agenthood


async def serve(tenant):
    agenthood.label(tenant=tenant)
    await asyncio.sleep(0)
    with agenthood.run(tenant):
        await asyncio.sleep(0)


async def main():
    await asyncio.gather(serve("a"), serve("b"))
    echo()


asyncio.run(main())
