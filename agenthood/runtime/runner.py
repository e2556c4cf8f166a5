"""A member's run: enter, `try`, the user's work, `finally`, record, push."""

import os
import sys
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent import futures
from contextlib import suppress
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from agenthood import system
from agenthood.guard import guard
from agenthood.model import Run, clean_name
from agenthood.runtime import attributes, context, process
from agenthood.runtime.outcomes import error_type, outcome_of
from agenthood.runtime.recorder import RunBuffer
from agenthood.runtime.wrapping import finish_async, wrap

F = TypeVar("F", bound=Callable[..., Any])

_OFF_LOOP_BYTES = 2**17  # about 10 ms of counting


class _Running:
    """One run in progress."""

    def __init__(self, member: str, shared: process.Process) -> None:
        tracing, outer = shared.tracing(), context.current_buffer()
        started_ns, self._started = time.time_ns(), time.perf_counter_ns()
        self._ended: int | None = None
        ts = started_ns // 1_000_000
        self._event = Run(ts, f"{ts:011x}{os.urandom(6).hex()}", member, parent=outer.run)
        self._event.pid, self._event.machine = os.getpid(), system.machine_name()
        self.buffer = RunBuffer(member, self._event.id, outer, held=True)
        self._inside: RunBuffer | None = self.buffer
        if tracing:
            self.buffer.span = tracing.span(f"invoke_agent {member}", started_ns, outer.span)
            self.buffer.span.real(attributes.of_run(self._event))
        shared.write([self._event])
        self._lifetime = self._live()
        next(self._lifetime)
        self.resume()

    def _live(self) -> Generator[None, BaseException | None, None]:
        """The exception is sent in rather than thrown, so that it comes through untouched."""
        run, buffer = self._event, self.buffer
        error: BaseException | None = GeneratorExit()  # stands if the run is dropped without an end
        try:
            error = yield  # the user's work
        finally:
            if not buffer.inherited:  # after a fork, the run is still the parent's to count
                run.duration_us = ((self._ended or time.perf_counter_ns()) - self._started) // 1000
                run.outcome = outcome_of(error)
                run.error = error_type(error, run.outcome)
                with guard("record"):
                    buffer.close(self._end)  # settles the run's calls, journals them with its end, and pushes

    def _end(self) -> tuple[Run]:
        run = self._event
        if self.buffer.span:
            with guard("spans"):
                self.buffer.span.finish(run.duration_us, attributes.of_run(run), run.error)
        return (run,)

    def resume(self) -> None:
        self._outside = context.active.get()
        context.active.set(self._inside)
        if self.buffer.span:
            self.buffer.span.enter()

    def pause(self) -> None:
        self._inside = context.active.get()
        context.active.set(self._outside)
        if self.buffer.span:
            self.buffer.span.leave(resumable=True)

    def produced(self, item: object) -> None:
        return None

    def prepare(self) -> Awaitable[None] | None:
        """Only a long count is awaited: an await is one more place where the user's work can be cancelled."""
        self._ended = time.perf_counter_ns()
        if (
            self.buffer.weight > _OFF_LOOP_BYTES
            and not self.buffer.inherited
            and (asyncio := sys.modules.get("asyncio"))
        ):
            with suppress(RuntimeError):  # another kind of event loop, or no more threads
                loop, pool = (
                    asyncio.get_running_loop(),
                    futures.ThreadPoolExecutor(1),
                )  # the loop's own may be full
                settled: Awaitable[None] = loop.run_in_executor(pool, self.buffer.settle)
                pool.shutdown(wait=False)
                return settled
        return None

    def finish(self, result: object, error: BaseException | None) -> None:
        self.pause()
        with suppress(StopIteration):
            self._lifetime.send(error)


class MemberRunner:
    """Runs work as a named member: use it with `with`, with `async with`, or as a decorator."""

    def __init__(self, member: str) -> None:
        if not isinstance(member, str) or not member.strip():
            raise ValueError(f'a member needs a name, as in agenthood.member("the-reviewer"); got {member!r}')
        self.member = clean_name(member)
        self._open: list[_Running | None] = []

    def __enter__(self) -> Self:
        self._open.append(self._begin())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if running := self._take():
            running.finish(None, error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if running := self._take():
            await finish_async(running, None, error)

    def __call__(self, function: F) -> F:
        return cast(F, wrap(function, self._begin))

    def _begin(self, *_: object) -> _Running | None:
        with guard("record"):
            if (shared := process.current()).enabled:
                context.follow_threads()
                if shared.sends_statsd:
                    with guard("statsd"):
                        shared.connect_statsd()  # now, so that a host name is resolved while the run works
                return _Running(self.member, shared)
        return None

    def _take(self) -> _Running | None:
        """One runner may be open in several tasks or threads at once."""
        opened, buffer = list(self._open), context.active.get()
        running = next((each for each in opened if each and each.buffer is buffer), opened[-1])
        self._open.remove(running)
        return running


def run(member: str) -> MemberRunner:
    """`with agenthood.run("the-reviewer"):`, or `async with`."""
    return MemberRunner(member)


def member(name: str) -> Callable[[F], F]:
    """Make each call of the decorated function a run."""
    return MemberRunner(name)
