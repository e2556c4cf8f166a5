"""Runs the named case. Each call's prompt has as many tokens as its place in the case."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest

import agenthood
from agenthood import label, run


def spend(place):
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": place}})


async def serve(place, **labels):
    label(**labels)
    await asyncio.sleep(0)
    spend(place)


async def gathered():
    with run("m"):
        await asyncio.gather(serve(1, tenant="a"), serve(2, tenant="b"), serve(3, tenant="c"))
        spend(4)


async def one_task_labels():
    with run("m"):
        await asyncio.create_task(serve(1, tenant="a"))
        spend(2)


async def one_task_differs_from_its_run():
    with run("m", labels={"tenant": "a"}):
        await asyncio.gather(serve(1), serve(2, tenant="b"), serve(3))
        spend(4)


async def relabelled():
    with run("m"):
        await serve(1, tenant="a")
        await asyncio.gather(serve(2, tenant="b"), serve(3))
        await serve(4, tenant="c")


async def after_the_end():
    async def later():
        await asyncio.sleep(0)
        spend(1)
        with run("next"):
            spend(2)
        label(tenant="b")
        with run("next"):
            spend(3)

    with run("m"):
        label(tenant="a")
        task = asyncio.create_task(later())
    await task


async def shared_thread():
    async def in_thread(place, **labels):
        label(**labels)
        await asyncio.to_thread(spend, place)

    await asyncio.create_task(in_thread(1, tenant="a"))
    await asyncio.create_task(in_thread(2))


async def one_after_another():
    def job(place, tenant):
        label(**{"tenant": tenant} if tenant else {})
        spend(place)

    with run("m"), ThreadPoolExecutor(1) as pool:
        list(pool.map(job, (1, 2, 3), ("a", None, "b")))
    with run("m"):
        for place, tenant in ((4, "a"), (5, "b"), (6, "a")):
            await asyncio.create_task(serve(place, tenant=tenant))


async def interleaved_generators():
    def pieces(place, tenant):
        with run("m", labels={"tenant": tenant}):
            yield
            spend(place)
            yield

    for _ in zip_longest(pieces(1, "a"), pieces(2, "b")):
        pass
    spend(3)


async def flushed_in_a_stream():
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 1}
    chunk = {"responseId": "r", "modelVersion": "gemini-2.5-flash", "usageMetadata": usage}
    with run("m"):
        agenthood.record_usage({**chunk, "candidates": [{"index": 0}]})
        agenthood.flush()
        agenthood.record_usage({**chunk, "candidates": [{"index": 0}]})


async def running():
    with run("m"):
        label(tenant="a")
        subprocess.run([sys.executable, "-m", "agenthood", "runs", "--json"], check=True)
        os._exit(0)


async def handles():
    assert agenthood.current_run() is None
    with run("outer") as outer:
        with run("inner") as inner:
            assert agenthood.current_run() is inner
        assert await asyncio.to_thread(agenthood.current_run) is outer
    assert agenthood.current_run() is None


async def runaway():
    async def loop():
        for _ in range(3):
            await asyncio.sleep(0)
            spend(10**6)

    with run("m"):
        spend(44_000)
        task = asyncio.create_task(loop())
    await task


asyncio.run(globals()[sys.argv[1]]())
