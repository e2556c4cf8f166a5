"""Put a file's indexed steps back together as conversations, with each call and its result once."""

from collections import defaultdict
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from agenthood.sources.logs.events import Kind
from agenthood.store import usage_events

Tool = tuple[str, str]  # server and name
Event = tuple[Kind, Any]  # with a turn's key, or a `Call`
_KINDS = {kind.value: kind for kind in Kind}


@dataclass(slots=True)
class Call:
    tool: Tool
    sent: int
    confidence: int  # a rank
    turn: int
    inner: bool
    received: int | None = None
    error: bool = False


def conversations(db: Connection, file: int) -> list[list[Event]]:
    """Turns, each followed by its calls, results and clearings, and compactions."""
    threads: defaultdict[int, _Thread] = defaultdict(_Thread)
    for _, _, thread, kind, *step in usage_events.of_file(db, file):
        threads[thread].add(_KINDS[kind], *step)
    return [thread.events + thread.early for thread in threads.values()]


class _Thread:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.early: list[Event] = []  # logged before the turn that they follow
        self._calls: dict[int, Call] = {}
        self._turns: set[int] = set()
        self._turn = 0

    def add(
        self, kind: Kind, ref: int, server: str, name: str, sent: int, received: int, error: int, rank: int
    ) -> None:
        call = self._calls.get(ref)
        if kind is Kind.TURN:
            self._begin(ref)
        elif kind in (Kind.CALL, Kind.EARLY_CALL):
            if call is None or (call.received is not None and call.turn != self._turn):  # ids can be reused
                self._calls[ref] = call = Call((server, name), sent, rank, self._turn, inner=False)
                (self.early if kind is Kind.EARLY_CALL else self._now()).append((Kind.CALL, call))
        elif kind in (Kind.ECHO, Kind.INNER):
            if call is None:
                self._calls[ref] = call = Call((server, name), sent, rank, self._turn, kind is Kind.INNER)
                self._now().append((Kind.CALL, call))
            call.tool = server, name
            self._answer(call, received if call.received is None else call.received, error, rank)
        elif kind is Kind.RESULT and call:
            self._answer(call, received, error, rank)
        elif kind is Kind.COMPACTED:
            self._now().append((kind, None))
        elif kind is Kind.CLEARED and call:
            self._now().append((kind, self._calls.pop(ref)))

    def _begin(self, turn: int) -> None:
        self._turn = turn
        if turn not in self._turns:
            self._turns.add(turn)
            self.events += [(Kind.TURN, turn), *self.early]
            self.early.clear()

    def _answer(self, call: Call, received: int, error: int, rank: int) -> None:
        if call.received is None:
            self._now().append((Kind.RESULT, call))
        call.received, call.error = received, call.error or bool(error)
        call.confidence = min(call.confidence, rank)

    def _now(self) -> list[Event]:
        return self.early or self.events
