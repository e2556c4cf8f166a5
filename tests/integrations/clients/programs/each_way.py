"""Runs each way to call a model as a member of that name, and prints the names."""

import asyncio

import agenthood


def each(**ways):
    for name, way in ways.items():
        with agenthood.run(name):
            result = way()
            if asyncio.iscoroutine(result):
                loop.run_until_complete(result)
    print(*ways)


def entered(manager, use):
    with manager as inside:
        use(inside)


async def entered_async(manager, use):
    async with manager as inside:
        await use(inside)


async def drain(stream):
    stream = await stream if asyncio.iscoroutine(stream) else stream
    assert [chunk async for chunk in stream]


loop = asyncio.new_event_loop()
