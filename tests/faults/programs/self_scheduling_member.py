import asyncio
import gc

from spending import size

import agenthood


@agenthood.member("tick")
async def tick(left, done):
    size("x")
    tasks.append(asyncio.create_task(tick(left - 1, done))) if left else done.set()
    del tasks[:-2]
    await asyncio.sleep(0)


async def main():
    await tick(500, done := asyncio.Event())
    await done.wait()
    await asyncio.gather(*tasks)
    agenthood.flush(), gc.collect()
    alive = [each for each in gc.get_objects() if type(each).__name__ in ("RunBuffer", "LazySpan")]
    assert len(alive) < 40, len(alive)


tasks = []
asyncio.run(main())
