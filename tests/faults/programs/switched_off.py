import asyncio  # noqa: F401
import atexit
import logging  # noqa: F401
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

registered = []


def watch(*_, **__):
    if (caller := sys._getframe(1).f_globals["__name__"]).startswith("agenthood"):
        registered.append(caller)


atexit.register = os.register_at_fork = watch


def state():
    return (threading.Thread.start, ThreadPoolExecutor.submit, os._exit, sys.meta_path[:])


before = state()
import agenthood

agenthood.instrument()
with agenthood.run("a", labels={"b": "c"}) as run:
    (
        agenthood.label(d="e"),
        agenthood.tool(len)("x"),
        agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 1000}}),
    )
agenthood.flush()
assert (run.cost_usd, run.environment()) == (0, {})
assert (registered, state(), threading.active_count()) == ([], before, 1), registered
