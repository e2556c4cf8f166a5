"""Which run the current code belongs to, across tasks, threads and child programs."""

import copy
import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, cast

from agenthood import home
from agenthood.core import labels, process, servers
from agenthood.core.recorder import RunBuffer
from agenthood.guard import guard
from agenthood.records import clean_name
from agenthood_exporters.daemon import Daemon

MEMBER_VARIABLE, RUN_VARIABLE, OUTER_VARIABLE = "AGENTHOOD_MEMBER", "AGENTHOOD_RUN", "AGENTHOOD_OUTER"

active: ContextVar[RunBuffer | None] = ContextVar("agenthood_run", default=None)
# The tool that an outer adapter is measuring, so that its decorator skips recording.
measured_elsewhere: ContextVar[str | None] = ContextVar("agenthood_measured_elsewhere", default=None)
_threads_followed = False
_gevent: Any = None  # once its greenlets are followed
# Each kind of pool, with the methods whose first argument is a job.
_POOLS = (
    ("concurrent.futures.process", "ProcessPoolExecutor", ("submit",)),
    (
        "multiprocessing.pool",
        "Pool",
        ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"),
    ),
)


def current_buffer() -> RunBuffer:
    """The innermost run's buffer, or the process's own, which belongs to any `agenthood run` around it."""
    if buffer := active.get():
        return buffer
    # A thread may live on to serve other runs, so it belongs to the one that started it only until that ends.
    starter: RunBuffer | None = None
    if _threads_followed:
        starter = cast("RunBuffer | None", vars(threading.current_thread()).get("_agenthood_buffer"))
    if _gevent:
        starter = getattr(_gevent.getcurrent(), "_agenthood_buffer", starter)
    if starter:
        for each in (starter, *reversed(starter.enclosing)):
            if each.open:
                return each
    return _process_buffer()


def label(**changes: object) -> None:
    """Label the innermost run, and all that it records from here on. None as a value removes a label.

    Outside any run, this labels what the present task or thread goes on to do.
    """
    with guard("label"):
        if not process.current().enabled:
            return
        buffer = current_buffer()
        if not buffer.ends_in:  # others share it, and must not get these labels
            follow_threads()
            active.set(buffer := copy.copy(buffer))
            buffer.forget()
        buffer.labels = labels.merged(buffer.labels, changes)


def child_environment(buffer: RunBuffer) -> dict[str, str]:
    """The variables that put a child program inside a run."""
    carrier = buffer.span.carrier() if buffer.span else {}
    return {
        **home.passed_on(os.path.dirname(process.current().config.file)),  # the child may change directory
        MEMBER_VARIABLE: buffer.member,
        RUN_VARIABLE: buffer.run,
        OUTER_VARIABLE: labels.encode(buffer.outer),
        labels.VARIABLE: labels.encode(buffer.labels),
        **{name.upper(): value for name, value in carrier.items()},
    }


def _buffer_from(variables: Mapping[str, str]) -> RunBuffer:
    """The reverse of `child_environment`, but for the labels."""
    buffer = None
    for run, member in labels.decode(variables.get(OUTER_VARIABLE, "")).items():
        buffer = RunBuffer(clean_name(member), clean_name(run), buffer)
    member, run = (clean_name(variables.get(name, "")) for name in (MEMBER_VARIABLE, RUN_VARIABLE))
    return RunBuffer(member, run, buffer if run else None)


@functools.cache
def _process_buffer() -> RunBuffer:
    buffer = _buffer_from(os.environ)
    buffer.labels = labels.from_environment()
    return buffer


def follow_pools() -> None:
    """A pool's worker serves many runs, so each job takes its own along. Only once the program has pools."""
    for module, name, methods in _POOLS:
        if (pool := getattr(sys.modules.get(module), name, None)) and "_agenthood" not in vars(pool):
            pool._agenthood = True
            for method in methods:
                setattr(pool, method, _taking_run_along(getattr(pool, method)))


def follow_greenlets() -> None:
    """A greenlet of gevent's belongs to the run that spawned it, as a thread does."""
    global _gevent
    if not _gevent and hasattr(gevent := sys.modules.get("gevent"), "Greenlet"):
        _gevent = gevent
        _gevent.Greenlet.add_spawn_callback(lambda new: setattr(new, "_agenthood_buffer", current_buffer()))


def _taking_run_along(hand_over: Any) -> Any:
    @functools.wraps(hand_over)
    def hand_over_in_run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with guard("record"):
            if args:
                args = _job_in_run(self, args[0]), *args[1:]
            elif "func" in kwargs:
                kwargs["func"] = _job_in_run(self, kwargs["func"])
        return hand_over(self, *args, **kwargs)

    return hand_over_in_run


def _job_in_run(pool: object, job: Callable[..., Any]) -> Callable[..., Any]:
    buffer = current_buffer()
    if isinstance(pool, getattr(sys.modules.get("multiprocessing.pool"), "ThreadPool", ())):
        return functools.partial(_call_in, buffer, job)
    buffer.begin()
    return functools.partial(_call_in_child, child_environment(buffer), job)


def _call_in_child(variables: dict[str, str], fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    buffer = _buffer_from(variables)
    buffer.labels = labels.decode(variables[labels.VARIABLE]) or None
    with ExitStack() as stack:
        with guard("spans"):
            if process.current().tracing():
                from opentelemetry.context import attach, detach

                from agenthood.core.spans import extract

                stack.callback(
                    detach, attach(extract({key.lower(): each for key, each in variables.items()}))
                )
        return _call_in(buffer, fn, *args, **kwargs)


def follow_threads() -> None:
    """Threads and pools do not inherit context variables, so hand the run on where work is handed over."""
    global _threads_followed
    if _threads_followed:
        return
    _threads_followed = True
    from concurrent.futures import ThreadPoolExecutor

    start = threading.Thread.start
    submit: Any = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_in_run(self: threading.Thread) -> None:
        if not isinstance(self, Daemon):
            vars(self)["_agenthood_buffer"] = current_buffer()
            follow_pools()  # `multiprocessing` imports its pools only to make one, which starts threads
        start(self)

    @functools.wraps(submit)
    def submit_in_run(self: ThreadPoolExecutor, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        pools = sys.modules.get("concurrent.futures.interpreter")
        if pools and isinstance(self, pools.InterpreterPoolExecutor):  # its work is pickled, and runs apart
            return submit(self, fn, *args, **kwargs)
        return submit(self, functools.partial(_call_in, current_buffer(), fn), *args, **kwargs)

    threading.Thread.start = start_in_run  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign, assignment]


def _call_in(buffer: RunBuffer, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = active.set(buffer)
    try:
        return fn(*args, **kwargs)
    finally:
        active.reset(token)


process.when_enabled(lambda _: servers.flush_when_uvicorn_stops())
