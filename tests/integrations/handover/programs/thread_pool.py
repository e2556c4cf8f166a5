"""Runs the named case on a pool that has one thread."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import agenthood


def spend(**labels):
    agenthood.label(**labels)
    agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 1000}})


def next_job(pool):
    """Both jobs are queued before agenthood is first used."""
    pool.submit(go.wait)
    pool.submit(spend, tenant="a")
    pool.submit(spend)
    go.set()


def callback(pool):
    with agenthood.run("a", labels={"tenant": "a"}):
        pool.submit(spend).result()
        threading.Thread(target=as_another_tenant, args=[pool]).start()
        go.wait()
        pool.shutdown()


def as_another_tenant(pool):
    with agenthood.run("b", labels={"tenant": "b"}):
        pool.submit(go.wait).add_done_callback(lambda _: spend())
    go.set()


go = threading.Event()
with ThreadPoolExecutor(1) as pool:
    globals()[sys.argv[1]](pool)
