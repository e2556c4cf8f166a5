"""Runs the named case. Each call's prompt has as many tokens as its place in the case."""

import asyncio
import os
import subprocess
import sys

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
