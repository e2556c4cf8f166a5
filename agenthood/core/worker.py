"""The process's background work: draining the buffers that wait, and finishing before the process ends."""

import atexit
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from agenthood import system
from agenthood.core import interpreter, process, threads
from agenthood.core.export import When
from agenthood.guard import guard, take_faults
from agenthood.measure.tokens import vocabulary
from agenthood_exporters.daemon import is_green

# A worker that is woken per call costs the caller more than the call's own bookkeeping, so it polls.
POLL_SECONDS = 0.2
# Their patch breaks an import that another thread is in the middle of, so ours must be over by then.
_PATCHERS = ("gevent", "eventlet")


class Drainable(Protocol):
    """What the worker needs of a run's buffer."""

    def drain(self, due_only: bool = False) -> None:
        """Count, journal and push what waits."""

    def forget(self) -> None:
        """Drop all that waits, which the parent of this forked process will record."""


# A buffer stays here until it has been drained to the end, with whether the worker has been woken for it.
waiting: dict[Drainable, bool] = {}
before_exit: list[Callable[[], None]] = []  # each records what its source still has open


def _one_pass() -> None:
    green = is_green()
    time.sleep(POLL_SECONDS)
    if green != is_green():  # a greenlet takes over, at the next job
        waiting.update(dict.fromkeys(waiting, False))
    elif not _poller.stopped:
        _drain_all(due_only=True)
        process.current().ingest_if_due()


def _new_threads() -> tuple[threads.Background, threads.Helper]:
    return threads.Background(_one_pass, lambda: waiting or process.current().ingest_due), threads.Helper()


_poller, helper = _new_threads()


def wake() -> bool:
    """Have the worker see to what waits. False if nothing can be left for later."""
    if threads.running_loop() or is_green():
        vocabulary.never_hold_the_gil()
    return _poller.start() and not may_vanish()


def may_vanish() -> bool:
    """Whether the process may be frozen or terminated at any moment, with no exit handler."""
    pools = sys.modules.get("multiprocessing.process")
    in_pool = pools and pools.parent_process() and pools.current_process().daemon  # a `Pool` uses SIGTERM
    return bool(_poller.stopped or in_pool or process.current().may_freeze)


def flush() -> None:
    """Finish counting and exporting now. Also done at exit."""
    if (shared := process.started()) and shared.enabled:
        with guard("record"):
            helper.run(functools.partial(_flush, "now"))


def _flush(when: When) -> None:
    shared = process.current()
    _drain_all()
    shared.exports.flush(when)
    shared.deliver([])  # the faults of the flush itself


def _drain_all(due_only: bool = False) -> None:
    for buffer in list(waiting):
        buffer.drain(due_only)


def _finish() -> None:
    shared = process.current()
    for callback in before_exit:
        callback()
    _flush("last")
    shared.report_loss()
    shared.ingest_if_due()


def _at_exit() -> None:
    _poller.stopped = helper.thread.stopped = True
    with suppress(KeyboardInterrupt), guard("record"):  # the user wants out, and no traceback of ours
        _finish()
    interpreter.keep_interrupted_status()


def _before_fork() -> None:
    interpreter.finish_loading_prices({_poller.ident, helper.thread.ident} - {0, threading.get_ident()})
    if sys.version_info >= (3, 12):
        interpreter.hide_fork_warning()


def _in_forked_child() -> None:
    """Only forgets. To wait, import or start a thread here could hang, or run the program's greenlets."""
    global _poller, helper
    interpreter.forget_imports_of({_poller.ident, helper.thread.ident} - {0})
    _poller.stopped = helper.thread.stopped = True  # a greenlet survives a fork
    _poller, helper = _new_threads()
    while waiting:
        waiting.popitem()[0].forget()
    take_faults()


def _register_hooks(shared: process.Process) -> None:
    if not threading.main_thread().is_alive():  # in an exit handler already, it is too late for ours
        _poller.stopped = helper.thread.stopped = True
    atexit.register(_at_exit)
    shared.finish_counting = _drain_all
    system.at_fork(before=_before_fork, child=_in_forked_child)
    sys.meta_path.insert(0, interpreter.BeforeImport(_PATCHERS, lambda: helper.run(_drain_all)))
    exit_now = os._exit

    @functools.wraps(exit_now)
    def finish_and_exit(status: int) -> None:
        """How RQ, Celery and multiprocessing end their workers, which skips exit handlers."""
        try:
            helper.run(_finish)
        finally:
            exit_now(status)

    finish_and_exit.__module__ = os.__name__  # where pickle looks for it
    os._exit = finish_and_exit  # type: ignore[assignment]


process.when_enabled(_register_hooks)
