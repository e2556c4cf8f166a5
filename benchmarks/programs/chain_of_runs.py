import asyncio

import agenthood


def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) / 256


@agenthood.member("tick")
async def tick(left, done):
    global start, task
    if left == 10_000:
        start = megabytes()
    task = asyncio.create_task(tick(left - 1, done)) if left else done.set()


async def main():
    await tick(15_000, done := asyncio.Event())
    await done.wait()
    print(megabytes() - start)


asyncio.run(main())
