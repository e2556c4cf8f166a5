"""Which event loop and which task the current code is in. A program without asyncio never imports it."""

import _thread
import sys
from contextvars import ContextVar
from itertools import count
from typing import Any

_numbers = count(1)  # the system's and the interpreter's own ids get reused
# Outside asyncio: the thread that this context's number was made in, and that number.
outside_asyncio: ContextVar[tuple[int, int]] = ContextVar("agenthood_task", default=(0, 0))


def running_loop() -> Any:
    """The asyncio loop that runs in this thread, if one does."""
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find() if find else None


def current_task() -> int:
    """A number of its own for each asyncio task, and else for each thread, greenlet or job in a pool."""
    if task := running_loop() and sys.modules["asyncio"].current_task():
        if not hasattr(task, "_agenthood"):
            task._agenthood = next(_numbers)
        return int(task._agenthood)
    if outside_asyncio.get()[0] != _thread.get_ident():
        outside_asyncio.set((_thread.get_ident(), next(_numbers)))
    return outside_asyncio.get()[1]
