"""What the caller's thread hands to the worker about one model call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agenthood.formats.replies import Reply
from agenthood.formats.wire import dump
from agenthood.runtime.recorder import RunBuffer
from agenthood.sources.clients.endpoints import Kind

if TYPE_CHECKING:
    from agenthood.runtime.spans import Finishable
    from agenthood.sources.clients.tracing import CallSpans


@dataclass(slots=True, eq=False)
class Traffic:
    buffer: RunBuffer
    kind: Kind
    model: str  # as requested
    start_ns: int
    model_span: "Finishable | None" = None
    place: "CallSpans | None" = None  # None while no span could go anywhere
    url: object = ""
    body: object = b""
    pieces: list[bytes] = field(default_factory=list)  # of the response's body
    decompress: Callable[[bytes], bytes] | None = None
    exhausted: bool = False  # the body was read to its end
    refused: bool = False  # it failed before any answer, so nothing was billed
    error: str = ""
    duration_us: int = 0
    _reply: Reply | None = None
    _pieces_read: int = 0
    _bytes_read: int = 0

    def json(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else dump(self.body)

    def reply(self) -> Reply:
        """What has arrived so far. Each call reads only what is new. Not thread-safe."""
        reply = self._reply = self._reply or Reply()
        if (count := len(self.pieces)) > self._pieces_read:
            if self.decompress:
                data = self.decompress(b"".join(self.pieces[:count]))[self._bytes_read :]
            else:
                data = b"".join(self.pieces[self._pieces_read : count])
            self._pieces_read, self._bytes_read = count, self._bytes_read + len(data)
            reply.feed(data)
        return reply
