"""Which run the current code belongs to, across tasks, threads and child programs."""

import functools
import os
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agenthood.model import clean_name
from agenthood.runtime.recorder import RunBuffer

MEMBER_VARIABLE, RUN_VARIABLE = "AGENTHOOD_MEMBER", "AGENTHOOD_RUN"

active: ContextVar[RunBuffer | None] = ContextVar("agenthood_run", default=None)
# The tool that an outer adapter is measuring, so that its decorator stands back.
measured_elsewhere: ContextVar[str | None] = ContextVar("agenthood_measured_elsewhere", default=None)

_outside = RunBuffer(
    clean_name(os.environ.get(MEMBER_VARIABLE, "")), clean_name(os.environ.get(RUN_VARIABLE, ""))
)
_threads_followed = False


def current_buffer() -> RunBuffer:
    """The innermost run's buffer, or the process's own, which belongs to any `agenthood run` around it."""
    if buffer := active.get():
        return buffer
    # A thread may live on to serve other runs, so it belongs to the one that started it only until that ends.
    buffer = getattr(threading.current_thread(), "_agenthood_buffer", None)
    while buffer and not buffer.held:
        buffer = buffer.parent
    return buffer or _outside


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
        vars(self)["_agenthood_buffer"] = current_buffer()
        start(self)

    @functools.wraps(submit)
    def submit_in_run(self: ThreadPoolExecutor, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return submit(self, functools.partial(_call_in, current_buffer(), fn), *args, **kwargs)

    threading.Thread.start = start_in_run  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign, assignment]


def _call_in(buffer: RunBuffer, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = active.set(buffer)
    try:
        return fn(*args, **kwargs)
    finally:
        active.reset(token)
