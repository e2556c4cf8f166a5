"""One model call, as the caller's thread sees it: it keeps references to bytes, and reads none of them."""

import atexit
from collections import deque
from collections.abc import Callable
from time import perf_counter_ns, time_ns
from typing import Any, ClassVar

from agenthood import system
from agenthood.formats.providers import model_name
from agenthood.formats.reply import Reply
from agenthood.formats.routes import route
from agenthood.guard import guard
from agenthood.runtime import process, receipts
from agenthood.runtime.context import current_buffer
from agenthood.runtime.outcomes import error_type, outcome_of
from agenthood.sources.clients import endpoints, settle
from agenthood.sources.clients.traffic import Traffic

MAX_STREAM_BYTES = 64 * 2**20  # past this only a stream's end is kept, which is where its usage is
_END_PIECES = 4096


class Exchange:
    """A call with all the SDK's retries of it. It is recorded once, by the first `end`."""

    _open: ClassVar[dict["Exchange", None]] = {}  # on the class, which outlives the module at shutdown

    def __init__(self, shared: process.Process, kind: endpoints.Kind, model: str) -> None:
        buffer = current_buffer()
        self.traffic = traffic = Traffic(buffer, kind, model, time_ns())
        self.answered = False
        self._reply: Reply | None = None
        self._clock = perf_counter_ns()
        self._last = self._size = 0
        self._end: deque[bytes] = deque(maxlen=_END_PIECES)
        if kind == "chat" and model:
            buffer.model = model
        if tracing := shared.tracing():
            from agenthood.sources.clients.tracing import CallSpans

            traffic.place = CallSpans(tracing, buffer.span)

    def __enter__(self) -> None:
        """Goes around the SDK's sending, up to the answer's headers."""

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error and not self.answered:
            self.end(error)
        elif not self.answered:  # middleware answered in the provider's place
            self._open.pop(self, None)

    def sent(self, url: object, body: object) -> None:
        """`body` is JSON bytes, or a dict that nothing will change."""
        self.traffic.url, self.traffic.body = url, body
        if self.traffic.place:
            traffic = self.traffic
            traffic.model_span = self.traffic.place.model_span(
                f"{traffic.kind} {traffic.model}", traffic.start_ns
            )
        self._open[self] = None

    def expect(self, decompress: Callable[[bytes], bytes] | None = None) -> None:
        """The provider has accepted the call, and its body is on the way."""
        self.answered = True
        self.traffic.decompress = decompress
        if found := route("POST", str(self.traffic.url)):
            self._reply = Reply(found.format)
            receipts.expect(self.traffic.buffer, self._reply)

    def receive(self, piece: bytes) -> None:
        self._last = perf_counter_ns()
        self._size += len(piece)
        if self._reply:
            self._reply.feed(piece)
        if self._size <= MAX_STREAM_BYTES or self.traffic.decompress or not self.traffic.pieces:
            self.traffic.pieces.append(piece)
        else:
            self._end.append(piece)

    def whole(self, body: bytes) -> None:
        self.expect()
        self.receive(body)
        self.end(exhausted=True)

    def refuse(self, error: str) -> None:
        self.traffic.error = error
        self.end()

    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        if self._open.pop(self, self) is self:
            return
        with guard("instrument"):
            traffic, outcome = self.traffic, outcome_of(error)
            if self._reply:
                receipts.issue(traffic.buffer, self._reply)
            traffic.pieces += self._end
            traffic.exhausted = exhausted
            traffic.error = traffic.error or error_type(error, outcome)
            traffic.refused = bool(traffic.error) and not self.answered
            # A dropped stream may be collected long after its last piece.
            ended = self._last if self._last and not traffic.error else perf_counter_ns()
            traffic.duration_us = (ended - self._clock) // 1000
            sent = len(traffic.body) if isinstance(traffic.body, bytes) else 2**16
            traffic.buffer.submit(lambda: settle.settle(traffic), sent + min(self._size, MAX_STREAM_BYTES))


def begin(method: str, url: str, body: Any = None) -> Exchange | None:
    """None for what is no model call, and while telemetry is off."""
    with guard("instrument"):
        if (found := endpoints.route(method, url)) and (shared := process.current()).enabled:
            named = body.get("model") if isinstance(body, dict) else None
            return Exchange(shared, found[0], model_name(named if isinstance(named, str) else found[1]))
    return None


def _end_all() -> None:
    """Streams that are still open at exit were billed too."""
    for exchange in list(Exchange._open):
        exchange.end()


atexit.register(_end_all)  # registered after the recorder's last flush, so it runs before it
system.at_fork(child=Exchange._open.clear)  # they are the parent's to record
