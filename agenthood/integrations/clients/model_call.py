"""One model call over all its attempts, from its request to its step in the journal.

The caller's thread journals a call whose reply has its usage. The worker does the rest.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from time import perf_counter_ns, time_ns
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from weakref import ref

from agenthood.core import models, process, receipts, worker
from agenthood.core.attributes import ModelDetails
from agenthood.core.context import current_buffer
from agenthood.core.outcomes import error_type, outcome_of
from agenthood.formats.base import Summary
from agenthood.formats.billing import Iteration
from agenthood.formats.content import Message
from agenthood.formats.openai.chat import Chat
from agenthood.formats.providers import UNKNOWN
from agenthood.formats.reply import Reply
from agenthood.formats.routes import Request
from agenthood.guard import guard, swallow
from agenthood.integrations.clients.agent_names import with_agent
from agenthood.integrations.clients.endings import Ending, has_final_usage
from agenthood.integrations.clients.history import UNIQUE_ID_LENGTH, tokens_of
from agenthood.integrations.clients.recent import Recent
from agenthood.integrations.clients.turns import NAMING_SECONDS, Turn
from agenthood.measure.tokens.counting import count_tokens
from agenthood.records import Confidence, Step, Usage, hashed_id

if TYPE_CHECKING:
    from agenthood.core.spans import Finishable
    from agenthood.integrations.clients.tracing import CallSpans

_BINARY = ("audio/", "video/", "image/", "application/octet-stream")
_IDLE_SECONDS = 60
_NOTHING = Message("assistant", ())

# The calls that wait for the provider to finish them in the background, by their reply's id.
in_background: Recent[str, "ModelCall"] = Recent(1024)


class ModelCall:
    """A call, which is recorded once: by the first `end`, or by `refuse`."""

    def __init__(self, request: Request, url: str, size: int) -> None:
        """`size` is the bytes of the request's body, which the call keeps alive."""
        self.request, self._url, self._size = request, url, size
        self.buffer = buffer = current_buffer()
        self._start_ns, self._clock, self._last = time_ns(), perf_counter_ns(), 0
        self.step = step = with_agent(buffer.step("model", ts=self._start_ns // 1_000_000))
        step.provider, step.model = request.route.provider, request.model or UNKNOWN
        step.name = "embeddings" if request.route.kind == "embeddings" else ""
        step.once = bytes(request.fields.get("background", b"")) == b"true"  # any process may fetch it
        self.reply: Reply | None = None
        self._replies_inside: Sequence[Reply] = ()
        self.attempts = 0
        self._ending: Ending | None = None  # while pieces are to be read
        self._spans: CallSpans | None = None
        self._span: Finishable | None = None
        if request.route.kind == "chat" and request.model:
            buffer.model = request.model
            if "stream" in request.fields and "stream_options" not in request.fields:
                _prepare_to_estimate(request.route.format, request.model)

    def send(self) -> None:
        """An attempt begins. Call it on the caller's stack, where another library's span may be."""
        if not self._span and (tracing := process.current().tracing()):
            self._spans = call_spans()(tracing, self.buffer.span)
            self._span = self._spans.model_span(
                f"{self.step.name or 'chat'} {self.step.model}", self._start_ns
            )
        self.attempts += 1
        _open[self] = os.getpid()

    def attempt_failed(self, error: str) -> None:
        """Count a failed attempt, by its status or its exception's type."""
        step = self.step
        failed = step.beside(
            "attempt", provider=step.provider, model=step.model, outcome="failed", error=error
        )
        failed.ts, self._last = time_ns() // 1_000_000, perf_counter_ns()
        self.buffer.write(failed)

    def pause(self) -> None:
        """No attempt is under way. Another library's span is let go, since none may follow."""
        _open.pop(self, None)
        if self._spans and self._span:
            self._span = self._spans.release(self._span)

    def refuse(self, error: str) -> list[Step]:
        """The last attempt failed, so nothing was billed. This is a job."""
        step = self.step
        step.error, step.confidence, step.duration_us = (
            error,
            Confidence.NATIVE,
            (self._last - self._clock) // 1000,
        )
        steps = models.finish_in_job(step, [], self._span, self._describe(Summary()))
        return steps + self._turn_steps(self._turn(), _NOTHING, "")

    def expect(self, headers: Mapping[str, str], replies_inside: Sequence[Reply] = ()) -> Reply:
        """The provider has accepted the call, and its reply is on the way."""
        self.reply, self._last = self.request.reply(headers), 0
        if self.request.route.kind != "media" or not headers.get("content-type", "").startswith(_BINARY):
            self._ending = Ending(self.reply)
        self._replies_inside = replies_inside
        receipts.expect(self.buffer, self.reply, self._clock)
        return self.reply

    def receive(self, piece: bytes) -> None:
        """Take the next piece of the reply, decoded."""
        self._last = now = perf_counter_ns()
        try:
            if (reply := self.reply) and self._ending:
                if not reply.size and not piece.startswith(b"{"):
                    self.buffer.submit_later(partial(_end_if_finished, ref(self)), _IDLE_SECONDS)
                reply.feed(piece, now)
                if self._ending.is_in(piece):
                    self.end(exhausted=True)
        except Exception as error:
            swallow("instrument", error)

    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        """The reply is over, or the program has stopped waiting for it."""
        if _open.pop(self, None) != os.getpid():  # a forked child leaves it to its parent
            return
        self._ending = None
        with guard("instrument"):
            step, reply = self.step, self.reply or self.request.reply()
            step.error = error_type(error, outcome_of(error))
            summary = Summary()
            with guard("instrument"):  # a body that makes no sense still leaves a call, with an estimate
                receipts.issue(self.buffer, reply)
                summary = reply.summary()
            if summary.id and any(each.summary().id == summary.id for each in self._replies_inside):
                self.pause()  # a gateway in this process passed it on, and that call is recorded
                return
            if summary.pending and summary.id:
                self.pause()
                in_background.put(summary.id, self)
                return
            # A dropped stream may be collected long after its last piece.
            self.record(
                reply, summary, exhausted, self._last if self._last and not step.error else perf_counter_ns()
            )

    def record(self, reply: Reply, summary: Summary, exhausted: bool, ended: int) -> None:
        """Journal the call with this reply, which ended at a time of `perf_counter_ns`."""
        step, buffer, kind = self.step, self.buffer, self.request.route.kind
        step.duration_us, step.confidence = (ended - self._clock) // 1000, Confidence.NATIVE
        if summary.first_token_at:
            step.first_token_us = (summary.first_token_at - self._clock) // 1000
        iterations, turn = summary.iterations(), self._turn()
        finished = exhausted if summary.finished is None else summary.finished
        usage = iterations[0].usage if iterations else Usage()
        weight = self._size + reply.kept
        if kind == "media" or (
            finished and (usage.prompt or usage.extras) and (usage.output or kind != "chat")
        ):
            step.confidence = Confidence.NATIVE if iterations else Confidence.HEURISTIC
            models.finish(buffer, step, iterations, self._span, self._describe(summary))
            if turn:
                buffer.submit(lambda: self._turn_steps(turn, reply.read()[1], summary.id), weight)
        else:
            buffer.submit(partial(self._estimate, reply, exhausted, turn), weight)
            if finished:  # the program has its answer, and may be killed at any moment
                buffer.deliver()
                self.deliver_async = buffer.deliver_async  # as an event loop does not wait for the above
        if turn and not self.request.fields.keys().isdisjoint(self.request.route.format.tools):
            buffer.submit_later(turn.shares_job(), NAMING_SECONDS)

    def _estimate(self, reply: Reply, exhausted: bool, turn: Turn | None) -> list[Step]:
        """Record a call whose reply lacks some of its usage. It leaves a call, whatever fails."""
        step, summary, said = self.step, Summary(), _NOTHING
        with guard("instrument"):
            summary, said = reply.read()
        details = self._describe(summary)
        first, *rest = summary.iterations() or [Iteration("", Usage())]
        usage = first.usage
        if summary.error and not said.pieces and not usage.prompt:  # the status said all was well
            return models.finish_in_job(step, [], self._span, details) + self._turn_steps(turn, said, "")
        step.partial = not (exhausted if summary.finished is None else summary.finished)
        with guard("instrument"):
            if not usage.prompt:
                usage = usage._replace(input=(turn or self._new_turn()).estimate_prompt())
            if step.partial or not usage.output:
                written = tuple(piece for piece in said.pieces if piece.kind != "result")
                seen = tokens_of(written, self.request.model) * reply.size // (reply.kept or 1)
                usage = usage._replace(output=max(seen, usage.output))
        if step.partial or usage != first.usage or not usage.prompt:
            step.confidence = Confidence.APPROX
        steps = models.finish_in_job(step, [first._replace(usage=usage), *rest], self._span, details)
        return steps + self._turn_steps(turn, said, summary.id)

    def _describe(self, summary: Summary) -> ModelDetails:
        """Give the step what the reply says of itself, and return what only its span has."""
        step, request = self.step, self.request
        step.model, step.error = request.model_of(summary) or UNKNOWN, step.error or summary.error
        # Mocks and local servers reuse short ids.
        step.id = (
            hashed_id(summary.id) if step.once or len(summary.id) >= UNIQUE_ID_LENGTH else os.urandom(8).hex()
        )
        step.once &= bool(summary.id)
        address = _address(self._url) if self._span else ()
        return ModelDetails(step.name or "chat", request.model, summary.id, summary.finish_reasons, *address)

    def _turn(self) -> Turn | None:
        return self._new_turn() if self.request.route.kind == "chat" else None

    def _new_turn(self) -> Turn:
        return Turn(self.buffer, self.step, self.request, self._start_ns, self._spans)

    def _turn_steps(self, turn: Turn | None, said: Message, reply_id: str) -> list[Step]:
        with guard("instrument"):
            return turn.steps(said, reply_id) if turn else []
        return []


@cache
def call_spans() -> "type[CallSpans]":
    """Imported late, since that loads OpenTelemetry."""
    from agenthood.integrations.clients.tracing import CallSpans

    return CallSpans


@lru_cache(maxsize=64)
def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme in ("https", "wss") else 80)


@lru_cache(maxsize=64)
def _prepare_to_estimate(form: object, model: str) -> None:
    """OpenAI's chat streams have no usage unless asked, so load what an estimate needs while one is out."""

    def load() -> tuple[()]:
        count_tokens("ready", model)
        process.current().prices.rates("", model, Usage(), 0)
        return ()

    if type(form) is Chat:
        current_buffer().submit(load)


def _end_all() -> None:
    """Streams that are still open at exit were billed too."""
    for call in list(_open):
        call.end()


def _end_if_finished(reference: "ref[ModelCall]") -> tuple[()]:
    """For a stream with no sure last event, such as Gemini's, that the program has left open."""
    if (call := reference()) and call in _open and call.reply and has_final_usage(call.reply):
        call.end()
    return ()


_open: dict[ModelCall, int] = {}  # each with the process that sent it
worker.before_exit.append(_end_all)
