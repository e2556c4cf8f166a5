"""A run in progress, and the handle by which the program reads it."""

import os
import time
import weakref
from collections.abc import Awaitable, Mapping
from typing import Any

from msgspec.structs import replace

from agenthood import system
from agenthood.core import attributes, context, process, responses
from agenthood.core.labels import merged
from agenthood.core.outcomes import error_type, outcome_of
from agenthood.core.recorder import RunBuffer
from agenthood.guard import guard
from agenthood.records import NANO, Run


class RunHandle:
    """What `with agenthood.run(...) as run` gives. Its figures are live, and include nested runs."""

    def __init__(self, buffer: RunBuffer) -> None:
        self._buffer = buffer
        self.id, self.member = buffer.run, buffer.member

    @property
    def labels(self) -> dict[str, str]:
        """A copy of the run's labels."""
        return dict(self._buffer.labels or ())

    @property
    def model_calls(self) -> int:
        """How many model calls have been made."""
        return self._buffer.spend.calls

    @property
    def total_tokens(self) -> int:
        """The tokens of those calls, in and out, with the cache."""
        return self._buffer.spend.tokens

    @property
    def cost_usd(self) -> float | None:
        """The cost of those calls that have a price. None if there were calls, and none has."""
        cost, unpriced = self._buffer.spend.cost()
        return None if cost is None and unpriced else (cost or 0) / NANO

    @property
    def cost_complete(self) -> bool:
        """Whether every call has a price."""
        return not self._buffer.spend.cost()[1]

    def environment(self) -> dict[str, str]:
        """The variables to add to a child program's, to put it inside this run, with its labels and trace."""
        if not process.current().enabled:
            return {}
        self._buffer.begin()
        return context.child_environment(self._buffer)

    def __repr__(self) -> str:
        return f"<run {self.id} of {self.member}>"


class OpenRun:
    """One run, from its start to its end. It is entered as it is made. With telemetry off it does nothing.

    A `lazy` run is recorded only if a step or another run happens inside it.
    A request's run has a `carrier`, with any `traceparent` and `tracestate`, and is in the request's trace.
    """

    def __init__(
        self,
        member: str,
        labels: Mapping[str, object] | None = None,
        *,
        lazy: bool = False,
        carrier: dict[str, str] | None = None,
    ) -> None:
        started_ns, self._clock = time.time_ns(), time.perf_counter_ns()
        ts = started_ns // 1_000_000
        self.record = Run(ts, f"{ts:011x}{os.urandom(6).hex()}", member, pid=os.getpid())
        self.buffer = RunBuffer(member, self.record.id)
        self.handed_on = False  # something that the work returned will end the run
        self._entered = self._begun = self._recorded = False
        try:
            with guard("record"):
                if process.current().enabled:
                    self._start(labels, started_ns, lazy, carrier)
            self.handle = RunHandle(self.buffer)
            self._inside: RunBuffer | None = self.buffer
            self.resume()
        except BaseException as error:  # an interrupt or a time limit, before the caller's own `try`
            self.finish(None, error)
            raise

    def _start(self, labels: object, started_ns: int, lazy: bool, carrier: dict[str, str] | None) -> None:
        context.follow_threads()
        context.follow_pools()
        context.follow_greenlets()
        record, around = self.record, context.current_buffer()
        self.buffer = buffer = RunBuffer(record.member, record.id, around)
        record.labels = buffer.labels = merged(buffer.labels, labels)
        record.parent = buffer.enclosing[-1].run if buffer.enclosing else ""
        record.machine = system.machine_name()
        buffer.ends_in, buffer.before_first_step = record.pid, self._begin
        if tracing := process.current().exports.tracing():
            name = f"invoke_agent {record.member}"
            if carrier is None:
                buffer.span = tracing.span(name, started_ns, around.span)
            else:
                from agenthood.core.request_span import RequestSpan

                buffer.span = RequestSpan(tracing, name, started_ns, carrier)
        if not lazy:
            buffer.begin()

    def _begin(self) -> None:
        shared, record, buffer = process.current(), self.record, self.buffer
        self._begun = True
        if buffer.span:
            buffer.span.start(attributes.of_run(record))
        if not buffer.open:  # a task that the run left behind has made its first step
            buffer.submit(self._completed)
            return
        shared.write([replace(record, outcome=None)])
        if not shared.exports.ready:
            buffer.submit(self._prepare)  # slow imports, while the run works

    def _prepare(self) -> tuple[()]:
        process.current().exports.prepare()
        return ()

    def resume(self) -> None:
        """Make this the current run again."""
        if not self._entered and (self.buffer.ends_in or self._begun):
            self._entered, self._outside = True, context.active.get()
            context.active.set(self._inside)
            if self.buffer.span:
                self.buffer.span.enter()

    def pause(self) -> None:
        """Give the context back, for as long as control is with whoever consumes the run's output."""
        if self._entered:
            self._inside = context.active.get()
            outside = self._outside
            while outside and outside.gave_way_to:
                (outside,) = outside.gave_way_to
            context.active.set(outside)
            self._entered = False
            if self.buffer.span:
                self.buffer.span.leave(resumable=True)

    def note(self, error: BaseException | None) -> None:
        """Let an exception decide the outcome. Only its type is kept."""
        if error is not None:
            self.record.outcome = outcome = outcome_of(error)
            self.record.error = error_type(error, outcome)

    def hand_to_response(self, result: Any, replaceable: bool = False) -> Any:
        """If the work returned a stream, the run lasts until that has been sent. Gives what to return."""
        if self.buffer.ends_in:
            with guard("record"):
                result, stream = responses.stream_inside(result, self, replaceable)
                if stream is not None:
                    self.hand_on(stream)
        return result

    def end(self) -> None:
        """Leave the run, record it, and push all that it has not pushed yet."""
        handed_on, self.handed_on = self.handed_on, False
        with guard("record"):
            if handed_on:
                self.pause()
            elif self._close():
                self.buffer.deliver()

    async def end_async(self) -> None:
        """`end`, while the event loop keeps turning."""
        if self.handed_on:
            return self.end()
        with guard("record"):
            if self._close():
                await self.buffer.deliver_async()
        return None

    def _close(self) -> bool:
        """Whether there is something to deliver."""
        try:
            return self._close_once()
        except BaseException:  # an interrupt or a time limit must not leave the run open
            self._close_once()
            raise

    def _close_once(self) -> bool:
        record, buffer = self.record, self.buffer
        if self._entered and context.active.get() is not buffer:  # as when its generator is dropped later
            self._entered, buffer.gave_way_to = False, [self._outside]
        self.pause()
        if buffer.ends_in != os.getpid():  # after a fork, the run is still the parent's to count
            return False
        record.duration_us = (time.perf_counter_ns() - self._clock) // 1000
        record.outcome, record.labels = record.outcome or "succeeded", buffer.labels
        if not self._begun:
            buffer.open, buffer.ends_in = False, 0
            if buffer.span and buffer.span.started:  # the application's own spans are its children
                self._finish_span()
            return False
        buffer.close(self._completed)
        return True

    def _completed(self) -> tuple[Run, ...]:
        if self._recorded:
            return ()
        self.record.cost = self.buffer.spend.cost()[0]
        self._finish_span()
        self._recorded = True
        return (self.record,)

    def _finish_span(self) -> None:
        if span := self.buffer.span:
            with guard("spans"):
                span.finish(self.record.duration_us, attributes.of_run(self.record), self.record.error)

    def hand_on(self, holder: object) -> None:
        """`holder` is to end the run. If it is dropped without having run, the run was cancelled."""
        self.handed_on = True
        weakref.finalize(holder, self._abandon)  # not `__del__`, which would swallow a signal's exception

    def _abandon(self) -> None:
        if self.buffer.ends_in:
            self._entered, self.record.outcome = False, self.record.outcome or "cancelled"
            with guard("record"):
                self._close()

    # What `wrapping` asks of one invocation.

    def produced(self, item: object) -> None:
        """A run does not measure its output."""

    def finish(self, result: object, error: BaseException | None) -> None:
        """`note` and `end`."""
        self.note(error)
        self.end()

    def finish_async(self, result: object, error: BaseException | None) -> Awaitable[None] | None:
        """`note` and `end_async`, except that a coroutine which is being closed may not await."""
        self.note(error)
        self.hand_to_response(result)
        if not isinstance(error, GeneratorExit):
            return self.end_async()
        self.end()
        return None
