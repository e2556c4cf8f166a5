"""What must be mended in the interpreter because agenthood imports late, and on a thread of its own."""

import _imp
import importlib
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Collection
from typing import Any, cast

from agenthood import system
from agenthood_exporters.daemon import Daemon, is_green

_LOADING_SECONDS = 10.0
_MODULE_LOCKS: dict[str, Any] = vars(vars(importlib)["_bootstrap"]).get("_module_locks", {})
_FORK_WARNING = (
    "ignore",
    re.compile(r"This process \(pid=\d+\) is multi-threaded"),
    DeprecationWarning,
    None,
    0,
)


def import_thread_pools() -> None:
    """Load a module that tiktoken and OpenTelemetry import, and that refuses once the main thread is over."""
    try:
        importlib.import_module("concurrent.futures.thread")
    except RuntimeError:  # agenthood is first used in an exit handler, or in a thread that outlived it
        names = vars(threading)
        register, names["_register_atexit"] = names["_register_atexit"], lambda *_: None
        try:
            importlib.import_module("concurrent.futures.thread")
        finally:
            names["_register_atexit"] = register


def forget_imports_of(threads: Collection[int]) -> None:
    """In a forked child, drop what these threads were importing: it would stay locked and half made."""
    for name in _imports_of(threads):
        del _MODULE_LOCKS[name]
        for loaded in [each for each in sys.modules if each == name or each.startswith(f"{name}.")]:
            del sys.modules[loaded]


def finish_loading_prices(threads: Collection[int]) -> None:
    """Before a fork, let these threads finish loading the price list, which they do once in a process.

    That starts pydantic, whose compiled locks a child would inherit taken, and hang on for good. Only a real
    thread is waited for, so none of the program's greenlets can run meanwhile.
    """
    deadline = time.monotonic() + _LOADING_SECONDS
    while not is_green() and time.monotonic() < deadline:
        if not any(name.startswith("genai_prices") for name in _imports_of(threads)):
            return
        time.sleep(0.001)


def _imports_of(threads: Collection[int]) -> list[str]:
    return [name for name, lock in _MODULE_LOCKS.copy().items() if getattr(lock(), "owner", None) in threads]


def hide_fork_warning() -> None:
    """Before a fork, see that Python 3.12 and later warn of threads only if the program has its own."""
    others = set(vars(threading)["_active"].copy().values()) - {threading.current_thread()}
    filters = cast(list[object], warnings.filters)
    filters[:] = [each for each in filters if each is not _FORK_WARNING]
    if others and all(type(each) is Daemon for each in others):
        filters.insert(0, _FORK_WARNING)


class BeforeImport:
    """A finder that finds nothing, and calls back when the program is about to import certain modules."""

    def __init__(self, names: Collection[str], callback: Callable[[], object]) -> None:
        self._names, self._callback = names, callback

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Python calls this with the global import lock, which the threads that are waited for need."""
        if name in self._names and _imp.lock_held():
            _imp.release_lock()
            try:
                self._callback()
            finally:
                _imp.acquire_lock()


def keep_interrupted_status() -> None:
    """At exit, see that a program which an interrupt stopped still ends by SIGINT, as its shell expects.

    Before 3.14, Python forgets the interrupt when a later import defines a dataclass or a named tuple.
    """
    trace = getattr(sys, "last_traceback", None)
    uncaught = trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")
    if uncaught and sys.last_type is KeyboardInterrupt and sys.version_info < (3, 14) and system.CAN_FORK:
        vars(sys)["_agenthood_interrupt"] = _InterruptWhenDropped()  # `sys` is the last module to be cleared


class _InterruptWhenDropped:
    def __init__(self) -> None:
        import signal

        self._last_acts = sys.stdout, os.kill, os.getpid(), signal.SIGINT

    def __del__(self) -> None:
        output, kill, pid, interrupt = self._last_acts
        try:
            output.flush()
        finally:
            kill(pid, interrupt)
