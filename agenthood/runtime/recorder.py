"""From a caller's hands to the journal and StatsD.

A caller hands over a job and goes on. One worker thread settles jobs into events and journals them.
The backlog holds payloads that await counting, never datagrams.
"""

import atexit
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any

from agenthood import system
from agenthood.guard import guard, swallow, take_faults
from agenthood.model import Labels, Record, Scope, Step, fault, now_ms
from agenthood.runtime import process
from agenthood.store.tally import tally
from agenthood_exporters.counters import Counters

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess

    from agenthood.runtime.recorded import RecordedCall
    from agenthood.runtime.spans import LazySpan

Job = Callable[[], Iterable[Record]]

# A worker that is woken per call costs the caller more than the call's own bookkeeping, so it polls.
POLL_SECONDS, IDLE_POLL_SECONDS = 0.05, 0.25
MAX_BACKLOG_JOBS, MAX_BACKLOG_BYTES = 2048, 64 * 2**20  # per buffer; past these the caller helps to count


class RunBuffer:
    """What one run has recorded and not yet pushed. Calls outside any run share one."""

    def __init__(
        self, member: str = "", run: str = "", parent: "RunBuffer | None" = None, held: bool = False
    ) -> None:
        self.member, self.run, self.parent = member, run, parent
        self.held = held  # while its run is open, increments wait for the run's `finally`
        self.model: str | None = None  # the latest, whose vocabulary the next tool calls are counted in
        self.span: LazySpan | None = None
        self.labels: Labels | None = parent.labels if parent else None
        self.outer: dict[str, str] | None = (
            {**(parent.outer or {}), parent.run: parent.member} if parent and parent.run else None
        )
        # Tool calls that an adapter in this process has recorded, for the next model request to recognise.
        self.recorded_calls: deque[RecordedCall] = deque(maxlen=4096)
        self._positions = count()
        self._born = _generation
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.jobs: deque[Job] = deque()
        self.weight = 0
        self._generation = _generation
        self._events: list[Record] = []
        self._increments = Counters()
        self._lock, self._settling = threading.RLock(), False

    @property
    def inherited(self) -> bool:
        """Whether this process got the buffer through a fork."""
        return self._born != _generation

    def step(self, scope: Scope, name: str = "", ts: int = 0, **fields: Any) -> Step:
        """The one place that stamps a step with its run, labels and position. Call it as it happens."""
        stamps = (
            self.member,
            self.run,
            self.outer,
            self.labels,
            next(self._positions),
            process.current().project,
        )
        return Step(ts or now_ms(), scope, name, *stamps, **fields)

    def submit(self, job: Job, weight: int = 0) -> None:
        """`job` runs later, under the guard, in order. `weight` is the bytes of payload that it holds."""
        if self._generation != _generation:  # inherited: the parent records what it held
            self.held = False
            self._start_afresh()
        self.jobs.append(job)
        self.weight += weight
        _waiting[self] = None
        if len(self.jobs) > MAX_BACKLOG_JOBS or self.weight > MAX_BACKLOG_BYTES:
            self.settle()
        elif not _worker.running or _worker.in_child:
            _worker.start()
            if not self.held and (not _worker.running or _worker.may_vanish(self)):
                self.record()

    def record(self, *events: Record) -> None:
        """Journal events now, after any jobs that wait, and push all that the buffer holds."""
        self.close(lambda: events)

    def close(self, last: Job) -> None:
        def release() -> Iterable[Record]:
            self.held = False
            return last()

        self.jobs.append(release)
        self.settle()
        if _worker.may_vanish(self):
            process.current().flush_spans("unless stalled")

    def settle(self) -> None:
        """Count what waits and journal it; push too, unless the run is still open."""
        with self._lock:
            if self._settling:  # a finalizer or a signal handler interrupted this very thread
                return
            self._settling = True
            try:
                self._run_jobs()
                self._deliver()
            finally:
                self._settling = False
                if self.jobs or self._events:
                    _waiting[self] = None

    def _run_jobs(self) -> None:
        _waiting.pop(self, None)
        taken = self.weight
        for _ in range(len(self.jobs)):
            try:
                self._events += self.jobs[0]()
            except Exception as error:
                swallow("record", error)
            self.jobs.popleft()  # last, so that an interrupt leaves the job for the flush at exit
        self.weight = max(self.weight - taken, 0) if self.jobs else 0

    def _deliver(self) -> None:
        shared = process.current()
        events, self._events = self._events, []
        if events:
            if not self.held:
                events += _fault_events()
            shared.write(events)
            if shared.sends_statsd:
                tally(events, self._increments, shared.label_limit, shared.config.metrics_export.labels)
        if self._increments.families and not self.held:
            increments, self._increments = self._increments, Counters()
            shared.push(increments)
        if shared.ingest_due and not _worker.running:
            _worker.start()


class _Worker:
    def __init__(self, forked: bool = False) -> None:
        self.running = False
        self.in_child = forked
        # In an exit handler already, it is too late to register ours.
        self.exiting = (
            threading.current_thread() is threading.main_thread() and not threading.main_thread().is_alive()
        )
        self._lock, self._stop = threading.RLock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._finalizer: object = None

    def may_vanish(self, buffer: RunBuffer) -> bool:
        """Whether the process may end with no exit handler, so that nothing can be left for later."""
        if child := _pool_process():
            if not self._finalizer:  # such a child skips `atexit`, but runs these unless it is terminated
                self._finalizer = import_module("multiprocessing.util").Finalize(
                    None, _finish, exitpriority=0
                )
            return child.daemon or self.exiting  # a `Pool` terminates its workers
        return self.exiting or (
            buffer.inherited and buffer.parent is not None
        )  # a fork in mid-run: `os._exit`

    def start(self) -> None:
        with self._lock, suppress(RuntimeError):  # no new threads at shutdown, or past the system's limit
            if not self.running and not self.exiting:
                self._stop = threading.Event()
                thread = threading.Thread(target=self._work, args=[self._stop], name="agenthood", daemon=True)
                thread.start()
                self._thread, self.running = thread, True
                self.in_child = self.in_child or _pool_process() is not None

    def stop(self, seconds: float | None = None) -> None:
        """The next job starts it again."""
        with self._lock:
            thread, self._thread, self.running = self._thread, None, False
            self._stop.set()
        if thread and thread is not threading.current_thread():
            thread.join(seconds)

    def _work(self, stop: threading.Event) -> None:
        idle = 0
        while not stop.wait(POLL_SECONDS if idle < 100 else IDLE_POLL_SECONDS):
            idle = 0 if _waiting else idle + 1
            with guard("record"):
                _settle_all()
                if process.current().ingest_due:
                    process.current().fold()


_generation = 0
_waiting: dict[RunBuffer, None] = {}
_worker = _Worker()
_pass_lock = threading.RLock()


def flush() -> None:
    """Finish counting and exporting now. Also done at exit. An open run still pushes when it ends."""
    _flush("now")


def _flush(when: process.When) -> None:
    if (shared := process.started()) is None or not shared.enabled:
        return
    with guard("record"):
        _settle_all()
        shared.flush_spans(when)
        if faults := _fault_events():
            RunBuffer().record(*faults)


def _finish() -> None:
    _worker.exiting = True
    with suppress(KeyboardInterrupt):  # the user wants out, and no traceback of ours
        _worker.stop()
        _flush("last")
        if (shared := process.started()) and shared.enabled:
            shared.report_loss()
            if shared.ingest_due:
                shared.fold()
    if getattr(sys, "last_type", None) is KeyboardInterrupt and not hasattr(sys, "ps1"):
        # Python ends an interrupted program by SIGINT only if the last `exec` raised that interrupt,
        # and the imports above ran others.
        with suppress(KeyboardInterrupt):
            exec("raise KeyboardInterrupt")


def _settle_all() -> None:
    with _pass_lock:  # a flush must also wait for the buffer that the worker has in hand
        for buffer in list(_waiting):
            buffer.settle()


def _fault_events() -> list[Record]:
    return [fault(place, error, times) for (place, error), times in take_faults().items()]


def _pool_process() -> "BaseProcess | None":
    """This process, if `multiprocessing` started it."""
    module = sys.modules.get("multiprocessing.process")
    return module.current_process() if module and module.parent_process() else None


def _import_pools() -> None:
    """tiktoken imports this module, which refuses to load once the main thread has ended."""
    try:
        import_module("concurrent.futures.thread")
    except RuntimeError:  # the first use of agenthood is in a thread that outlived it, or in an exit handler
        from unittest import mock

        with mock.patch("threading._register_atexit"):
            import_module("concurrent.futures.thread")


def _before_fork() -> None:
    _worker.stop(process.FORK_WAIT_SECONDS)  # or the child inherits its locks and half-done imports


def _in_parent() -> None:
    if _waiting:
        _worker.start()


def _in_child() -> None:
    global _generation, _waiting, _worker, _pass_lock
    _generation, _waiting, _worker, _pass_lock = _generation + 1, {}, _Worker(forked=True), threading.RLock()


_import_pools()
system.at_fork(_before_fork, _in_parent, _in_child)
atexit.register(_finish)
