"""OpenCode: rows that change until they are complete, and are copied under new ids by a fork."""

import os
import sqlite3
from collections.abc import Iterator
from glob import escape, glob
from typing import Any

from msgspec import field

from agenthood.formats import usage
from agenthood.model import Usage
from agenthood.sources.logs.projects import project_at
from agenthood.sources.logs.readers import Database, Document, Found, Log, columns, data_home, under
from agenthood.sources.logs.records import Count, Record, Request, digest, seller

_BATCH = 1000


class Cache(Record):
    read: Count = 0
    write: Count = 0


class Tokens(Record):
    input: Count = 0
    output: Count = 0
    reasoning: Count = 0
    total: Count = None
    cache: Cache = field(default_factory=Cache)

    def buckets(self) -> Usage:
        counts = Usage(self.input or 0, self.cache.read or 0, self.cache.write or 0, self.output or 0)
        if self.total and self.total <= counts.prompt + counts.output:  # older rows have it in the output
            return counts
        return counts._replace(output=counts.output + (self.reasoning or 0))


class Times(Record):
    created: int = 0


class Message(Record, rename={"session": "sessionID", "model_id": "modelID", "provider": "providerID"}):
    id: str = ""
    session: str = ""
    model_id: str | None = None
    provider: str | None = None
    model: Any = None
    path: Any = None
    time: Times = field(default_factory=Times)
    tokens: Tokens | None = None

    def requests(
        self, rank: int, directory: str | None = None, parent: str | None = None
    ) -> Iterator[Request]:
        if self.tokens is None:
            return
        model = str(self.model_id or usage.field(self.model, "id") or "")
        counts = self.tokens.buckets()
        same = (digest(f"opencode {self.time.created} {model} {counts[:4]}"),)
        yield Request(
            digest(f"opencode {self.id}"),
            self.time.created,
            counts,
            seller(str(self.provider or usage.field(self.model, "providerID") or "")),
            model,
            parent or self.session,
            project_at(directory or str(usage.field(self.path, "cwd") or "")),
            self.session if parent else "",
            rank,
            duplicate_keys=same,
            superseded_by=same,
        )


class Legacy(Document):
    RECORD = Message
    SPARSE = True

    def take(self, message: Message, path: str) -> Iterator[Request]:
        message.id = message.id or os.path.basename(path).removesuffix(".json")
        message.session = message.session or os.path.basename(os.path.dirname(path))
        return message.requests(rank=0)


class Messages(Database):
    RECORD = Message

    newest: dict[str, tuple[int, int]] = field(default_factory=dict)  # each table's last row and update
    rows: int = 0

    def query(self, db: sqlite3.Connection) -> Iterator[list[Found]]:
        known = columns(db, "session")
        wanted = ", ".join(name if name in known else "NULL" for name in ("directory", "parent_id"))
        listed = db.execute(f"SELECT id, {wanted} FROM session") if known else ()
        sessions = {session: rest for session, *rest in listed}
        for table in ("message", "session_message"):
            if present := columns(db, table):
                yield from self._table(db, table, present, sessions)

    def _table(
        self, db: sqlite3.Connection, table: str, present: set[str], sessions: dict[str, list[str | None]]
    ) -> Iterator[list[Found]]:
        updated = "CAST(coalesce(time_updated, 0) AS INTEGER)" if "time_updated" in present else "0"
        last_row, last_update = self.newest.get(table, (0, 0))
        rows = db.execute(
            f"""SELECT rowid, {updated}, id, session_id, CAST(data AS BLOB) FROM {table}
            WHERE (rowid > ? OR {updated} >= ?) {"AND type = 'assistant'" * ("type" in present)}
            ORDER BY rowid""",
            [last_row, last_update],
        )
        while batch := rows.fetchmany(_BATCH):
            found: list[Found] = []
            for row, update, name, session, data in batch:
                self.rows, bad = self.rows + 1, self.bad
                for message in self.decode(data or ""):
                    message.id, message.session = name, session or ""
                    found += message.requests(
                        self.rows, *sessions.get(session, ())
                    )  # the latest reading wins
                if row <= last_row:
                    self.bad = bad  # it was counted when it was new
                last_row, last_update = max(last_row, row), max(last_update, update)
            yield found
        self.newest[table] = last_row, last_update


def logs() -> Iterator[Log]:
    root = os.path.join(os.path.expanduser(data_home()), "opencode")
    yield from (Log(path, Messages) for path in glob(os.path.join(escape(root), "opencode*.db")))
    yield from under(os.path.join(root, "storage", "message"), "*.json", Legacy)
