import asyncio
import json
import statistics
import sys
import time

import agenthood

RESPONSE = {"model": "gpt-4o", "usage": {"prompt_tokens": 900, "completion_tokens": 40}}


async def run():
    with agenthood.run("member-1"):
        pass


async def async_run():
    async with agenthood.run("member-1"):
        pass


async def record_usage():
    agenthood.record_usage(RESPONSE)


async def main(work, calls=500):
    await work()
    agenthood.flush()
    times, cpu = [], time.process_time()
    for _ in range(calls):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.001)
    agenthood.flush()
    print(json.dumps([statistics.median(times) * 1e6, (time.process_time() - cpu) / calls * 1e6]))


asyncio.run(main(globals()[sys.argv[1]]))
