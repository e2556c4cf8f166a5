"""Prints the most that a 4 MB result of the named kind adds to another run on its event loop, in ms."""

import asyncio
import base64
import gc
import random
import statistics
import sys
import time

import httpx2

import agenthood

SIZE = 4 * 2**20
noise = random.Random(1)
RESULTS = {
    "text": lambda: " ".join(f"word{noise.randrange(10**5)}" for _ in range(SIZE // 10)),
    "base64": lambda: base64.b64encode(noise.randbytes(SIZE * 3 // 4)).decode(),
    "dicts": lambda: [{"id": at, "text": f"row {noise.random()} " * 4} for at in range(SIZE // 115)],
}
REPLY = {"model": "gpt-4o", "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
agenthood.instrument()
client = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=REPLY)))
fetch = agenthood.tool(name="fetch")(lambda: large)
large = RESULTS[sys.argv[1]]()
CALL = {"id": "1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}


def request_with(result):
    messages = [
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": result},
    ]
    return client.build_request(
        "POST", "http://127.0.0.1/v1/chat/completions", json={"model": "gpt-4o", "messages": messages}
    )


async def small_run():
    started = time.perf_counter()
    async with agenthood.run("small"):
        await asyncio.sleep(0.002)
        await client.send(request_with("small"))
    return (time.perf_counter() - started) * 1000


async def large_run(request):
    async with agenthood.run("large"):
        fetch()
        await asyncio.sleep(0.01)
        await client.send(request)


async def main():
    request = request_with(str(large))
    usual = statistics.median([await small_run() for _ in range(50)])
    gc.collect()
    task, times = asyncio.create_task(large_run(request)), []
    while not task.done():
        times.append(await small_run())
    print(max(times) - usual)


asyncio.run(main())
