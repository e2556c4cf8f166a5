"""What readers of conversations make of a log."""

from enum import IntEnum

from msgspec import Struct

from agenthood.measure.snapshots import Snapshot
from agenthood.model import RANK
from agenthood.sources.logs.records import as_name, digest


class Kind(IntEnum):
    """What an event is."""

    TURN = 1
    CALL = 2
    EARLY_CALL = 3  # logged before the turn that made it
    RESULT = 4
    ECHO = 5  # a call with its result, which may also be logged as the two apart
    INNER = 6  # a call made by another tool, so the model does not see it
    CLEARED = 7  # one result was taken out of the history
    COMPACTED = 8


class Event(Struct, gc=False):
    """One thing that happened in a conversation. Its payloads are counted and let go."""

    kind: Kind
    ref: int = 0  # a request's key, or a digest of a call's id
    thread: str = ""  # tells apart conversations that share a file
    server: str = ""
    tool: str = ""
    sent: "Snapshot | None" = None
    received: "Snapshot | None" = None
    error: bool = False
    model: str = ""

    def row(self) -> tuple[object, ...]:
        """What is stored of it."""
        from agenthood.measure.payloads import measure

        sizes = [None if part is None else measure(part, self.model) for part in (self.sent, self.received)]
        weakest = min((RANK[size.confidence] for size in sizes if size), default=None)
        thread, names = digest(self.thread) if self.thread else 0, map(as_name, (self.server, self.tool))
        tokens = (size.tokens if size else 0 for size in sizes)
        return thread, int(self.kind), self.ref, *names, *tokens, int(self.error), weakest
