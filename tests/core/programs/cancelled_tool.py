import asyncio

import agenthood


async def main():
    task = asyncio.create_task(agenthood.member("a")(agenthood.tool(asyncio.sleep))(60))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


asyncio.run(main())
