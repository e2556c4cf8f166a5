"""A run's buffer: from a caller's hands to the journal and the exporters.

A caller hands over a job and goes on. Draining turns jobs into records, journals them and pushes their
increments. The backlog holds payloads that await counting, never datagrams.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import count
from typing import TYPE_CHECKING, Any

from agenthood.core import process, threads, worker
from agenthood.core.spend import Spend
from agenthood.core.worker import flush as flush
from agenthood.guard import guard, swallow
from agenthood.records import Labels, Record, Scope, Step, now_ms

if TYPE_CHECKING:
    from agenthood.core.recorded import RecordedCall
    from agenthood.core.spans import LazySpan

Job = Callable[[], Iterable[Record]]

MAX_BACKLOG_JOBS, MAX_BACKLOG_BYTES = 2048, 64 * 2**20  # per buffer; past these the caller waits
MAX_OUTER_RUNS = 16  # in deeper nesting, a step counts for the outermost run and the nearest ones


class RunBuffer:
    """What one run has recorded and not yet delivered. Calls outside any run share one."""

    def __init__(self, member: str = "", run: str = "", around: "RunBuffer | None" = None) -> None:
        self.member, self.run = member, run
        self.open = True
        self.ends_in = 0  # the id of the process that will end the run, if it has yet to
        self.gave_way_to: list[RunBuffer | None] = []  # what was current before it, if it ended out of turn
        self.model: str | None = None  # the latest, whose vocabulary the next tool calls are counted in
        self.span: LazySpan | None = None
        self.labels: Labels | None = around.labels if around else None
        self.spend = Spend()
        self.before_first_step: Callable[[], None] | None = None
        # Tool calls that an adapter in this process has recorded, for the next model request to recognise.
        self.recorded_calls: deque[RecordedCall] = deque(maxlen=4096)
        # The open runs around this one, outermost first. One that has ended is not among them.
        chain = [each for each in (*around.enclosing, around) if each.open and each.run] if around else []
        del chain[1 : max(len(chain) - MAX_OUTER_RUNS + 1, 1)]
        self.enclosing: list[RunBuffer] = chain
        self.outer = {each.run: each.member for each in chain} or None
        self._spends = [self.spend, *(each.spend for each in chain)]
        self.positions = count()
        self.forget()

    def forget(self) -> None:
        """Drop all that waits."""
        self._jobs: deque[Job] = deque()
        self._later: list[tuple[float, Job]] = []
        self._weight = 0
        self._records: list[Record] = []  # counted, and still to be journaled
        self._written: list[Record] = []  # journaled, and still to be pushed
        self._lock = threads.Lock()

    def begin(self) -> None:
        """Journal the start of this run, and of those around it, where that was put off."""
        for buffer in (*self.enclosing, self):
            journal_start, buffer.before_first_step = buffer.before_first_step, None
            if journal_start:
                journal_start()

    def step(self, scope: Scope, name: str = "", ts: int = 0, **fields: Any) -> Step:
        """The one place that stamps a step with its run, labels and position. Call it as it happens."""
        if self.before_first_step:
            self.begin()
        stamps = self.member, self.run, self.outer, self.labels, next(self.positions)
        return Step(ts or now_ms(), scope, name, *stamps, process.current().project, **fields)

    def remember(self, call: "RecordedCall") -> None:
        """Add to `recorded_calls`. A tool may have a run of its own, inside that of the agent."""
        self.recorded_calls.append(call)
        for outer in self.enclosing:
            outer.recorded_calls.append(call)

    def write(self, *steps: Step) -> None:
        """Journal steps now, so that they outlive the process however it dies. The worker pushes them.

        It prices those whose price is pending, before any job that is submitted later.
        """
        self._add_spend(steps)
        try:
            process.current().write(steps)
        finally:
            self.submit(lambda: self._price(steps))

    def submit(self, job: Job, weight: int = 0) -> None:
        """`job` runs later, under the guard, in order. `weight` is the bytes of payload that it holds."""
        self._jobs.append(job)
        self._weight += weight
        if not worker.waiting.get(self):
            worker.waiting[self] = True
            if not worker.wake() and self.ends_in != os.getpid():
                self.deliver()
        elif len(self._jobs) > MAX_BACKLOG_JOBS or self._weight > MAX_BACKLOG_BYTES:
            worker.helper.run(self.drain)

    def submit_later(self, job: Job, seconds: float) -> None:
        """Submit a job after a while, or sooner if the run ends or the process flushes."""
        self._later.append((time.monotonic() + seconds, job))
        self.submit(tuple)

    def record(self, *records: Record) -> None:
        """Journal and push records now, after any jobs that wait."""
        self.submit(lambda: records)
        self.deliver()

    def close(self, last: Job) -> None:
        """The run is over, and `last` gives its record. `deliver` is to follow."""
        self.open = False
        self.enclosing = [each for each in self.enclosing if each.open]  # or a chain of runs would stay alive
        self._release(due_only=False)
        self.submit(last)
        self.ends_in = 0

    def deliver(self) -> None:
        """Drain now. An event loop is not kept waiting for a slow drain, unless the process may vanish."""
        worker.helper.run(self._drain_and_send, to_the_end=worker.may_vanish())

    async def deliver_async(self) -> None:
        """Drain now, while the event loop keeps turning."""
        await worker.helper.run_async(self._drain_and_send)

    def drain(self, due_only: bool = True) -> None:
        """Count what waits, journal it and push its increments. Unless `due_only`, nothing waits longer."""
        self._release(due_only)
        self._lock.run(self._drain)

    def _release(self, due_only: bool) -> None:
        later, self._later = self._later, []
        for at, job in later:
            if due_only and at > time.monotonic():
                self._later.append((at, job))
            else:
                self._jobs.append(job)

    def _drain_and_send(self) -> None:
        may_vanish = worker.may_vanish()
        self.drain(due_only=not may_vanish)
        if may_vanish and not any(each.ends_in == os.getpid() for each in self.enclosing):
            process.current().exports.flush("unless stalled")

    def _drain(self) -> None:
        jobs, taken = self._jobs, self._weight
        for _ in range(2 * len(jobs) + 16):  # jobs may submit jobs, but other threads must not keep us here
            if not jobs:
                break
            try:
                records = [*jobs[0]()]
                self._add_spend(records)
                self._records += records
            except Exception as error:
                swallow("record", error)
            jobs.popleft()  # last, so that an interrupt leaves the job for the next drain
        self._weight = max(self._weight - taken, 0) if jobs else 0
        records, written, self._records, self._written = self._records, self._written, [], []
        if records or written:
            process.current().deliver(records, written)
        worker.waiting.pop(self, None)
        if self._jobs or self._later:
            worker.waiting[self] = True

    def _price(self, steps: tuple[Step, ...]) -> tuple[()]:
        for step in steps:
            if step.price_pending:
                with guard("prices"):
                    process.current().prices.price(step)
            for spend in self._spends:
                spend.add_price(step)
        self._written += steps
        return ()

    def _add_spend(self, records: Iterable[Record]) -> None:
        for record in records:
            if type(record) is Step and record.scope == "model":
                for spend in self._spends:
                    spend.add(record)
