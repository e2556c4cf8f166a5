"""Which event loop and which task the current code is in. A program without asyncio never imports it."""

import _thread
import sys
from typing import Any


def running_loop() -> Any:
    """The asyncio loop that runs in this thread, if one does."""
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find() if find else None


def current_task() -> int:
    """A number for the asyncio task, the greenlet or else the thread."""
    task = running_loop() and sys.modules["asyncio"].current_task()
    return id(task) if task else _thread.get_ident()
