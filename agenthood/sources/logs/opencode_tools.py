"""OpenCode's conversations: messages and their parts, in rows that change until they are complete."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, field

from agenthood.model import Part
from agenthood.sources.logs import events, opencode
from agenthood.sources.logs.events import size_of
from agenthood.sources.logs.readers import Database, Found, Log, columns
from agenthood.sources.logs.records import Record, digest
from agenthood.store.usage_events import Event

_BATCH = 500
_CHANGED = """SELECT id, session_id, CAST(data AS BLOB) FROM message WHERE time_updated >= ?1
    OR id IN (SELECT message_id FROM part WHERE time_updated >= ?1) ORDER BY session_id, time_created, id"""
_LATEST = """SELECT CAST(max((SELECT ifnull(max(time_updated), 0) FROM message),
    (SELECT ifnull(max(time_updated), 0) FROM part)) AS INTEGER)"""


class Times(Record):
    """When a result was cleared from the history, if it was."""

    compacted: int | None = None


class State(Record):
    """How far a call has come."""

    status: str = ""
    input: Raw = Raw()
    output: str | None = None
    error: str | None = None
    attachments: tuple[Raw, ...] | None = None
    time: Times = field(default_factory=Times)


class Piece(events.Block, rename={"call_id": "callID"}):
    """A row of the table `part`."""

    tool: str | None = None
    call_id: str | None = None
    state: State | None = None
    synthetic: bool | None = False  # the host wrote it, as with the text of an attached file
    mime: str = ""


class Message(opencode.Message):
    """A row of the table `message`."""

    role: str = ""
    summary: Any = None  # true if this reply replaces the history


class Conversations(Database):
    """Reads the parts of each session's conversation."""

    RECORD = Message

    updated: int = 0  # rows that are older have been read

    def query(self, db: sqlite3.Connection) -> Iterator[list[Found]]:
        """The events of messages that are new or have changed."""
        if not all("time_updated" in columns(db, table) for table in ("message", "part")):
            return
        (latest,) = db.execute(_LATEST).fetchone()
        cleared = defaultdict[int, list[tuple[int, int]]](list)  # by thread: when, and which result
        rows = db.execute(_CHANGED, [self.updated])
        while batch := rows.fetchmany(_BATCH):
            found: list[Found] = []
            for name, session, data in batch:
                thread = digest(str(session))
                for message in self.decode(data or ""):
                    message.id = name
                    found += _removals(thread, cleared[thread], message.time.created)
                    found += self._message(db, thread, message, cleared[thread])
            yield found
        yield [event for thread, left in cleared.items() for event in _removals(thread, left, None)]
        self.updated = latest

    def _message(
        self, db: sqlite3.Connection, thread: int, message: Message, cleared: list[tuple[int, int]]
    ) -> Iterator[Event]:
        key = next((request.key for request in message.requests(0, opencode.Session())), 0)
        rows = db.execute(
            "SELECT id, CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id", [message.id]
        )
        pieces = [
            (digest(str(name)), piece) for name, data in rows for piece in self.decode(data or "", Piece)
        ]
        yield Event(thread, key)
        for ref, piece in pieces:
            for part in _parts(piece, ref, message.role == "assistant"):
                yield Event(thread, key if part.change == "written" else 0, part)
            if piece.state and piece.state.time.compacted:
                cleared.append((piece.state.time.compacted, digest(piece.call_id or "")))
        if message.summary is True:
            ref, size = (
                digest(message.id),
                sum(size_of(piece.text) for _, piece in pieces if piece.type == "text"),
            )
            yield Event(thread, 0, Part("compacted", ref=ref))
            yield Event(thread, 0, Part("added", "summary", size, ref=ref))


def logs() -> Iterator[Log]:
    """The databases."""
    return (Log(log.path, Conversations) for log in opencode.logs() if issubclass(log.reader, Database))


def _parts(piece: Piece, ref: int, from_model: bool) -> Iterator[Part]:
    if piece.type == "tool" and (state := piece.state):
        yield events.call(piece.call_id, piece.tool, len(state.input))
        if state.status in ("completed", "error"):
            size = None if state.attachments else size_of(state.output or state.error)
            yield events.result(piece.call_id, size, state.status == "error")
    elif piece.type == "reasoning":
        yield Part("written", "thinking", ref=ref)
    elif piece.type == "text" and from_model:
        yield Part("written", "assistant", size_of(piece.text), ref=ref)
    elif piece.type == "text":
        yield Part("added", "attachment" if piece.synthetic else "user", size_of(piece.text), ref=ref)
    elif piece.type == "file" and piece.mime.startswith(("image/", "application/pdf")):
        yield Part("added", "attachment", None, "images", ref=ref)


def _removals(thread: int, cleared: list[tuple[int, int]], until: int | None) -> list[Event]:
    """Take out of `cleared` the results that had been cleared by a time."""
    due = [ref for ts, ref in cleared if until is None or ts <= until]
    if due:
        cleared[:] = [each for each in cleared if until is not None and each[0] > until]
    return [Event(thread, 0, Part("removed", ref=ref)) for ref in due]
