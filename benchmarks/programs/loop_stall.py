import asyncio
import time

import agenthood

page = agenthood.tool(name="page")(lambda size: "".join(f"word {n} " for n in range(size // 10)))


async def main():
    gaps = []

    async def watch():
        while True:
            started = time.perf_counter()
            await asyncio.sleep(0.001)
            gaps.append(time.perf_counter() - started)

    watcher = asyncio.create_task(watch())
    for size in (6000, 100_000, 100_000):
        await asyncio.sleep(0.01)
        async with agenthood.run("a"):
            page(size)
            agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 900}})
    await asyncio.sleep(1.2)  # until the spans have been sent
    watcher.cancel()
    print(max(gaps) * 1000)


asyncio.run(main())
