"""The index of hosts' logs, format version 1: names and numbers, with ids and paths as hashes.

Turns are only added or corrected, so history outlives the logs. `cost` is at list prices; a user's own
prices are applied when the index is read. `copies` and `sums` follow from the other tables.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from agenthood.store import journal
from agenthood.store.database import Layout, connect

INDEX = Layout(
    "usage.db",
    """
    CREATE TABLE cursors (
        file INTEGER PRIMARY KEY, stamp TEXT NOT NULL, probe INTEGER NOT NULL, reading INTEGER NOT NULL,
        found INTEGER NOT NULL, bad INTEGER NOT NULL, state BLOB NOT NULL
    );
    CREATE TABLE labels (
        label INTEGER PRIMARY KEY, platform TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
        subagent TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL, speed TEXT NOT NULL
    );
    CREATE TABLE turns (
        key INTEGER PRIMARY KEY, label INTEGER NOT NULL, ts INTEGER NOT NULL,
        input INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL,
        output INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL, searches INTEGER NOT NULL,
        summed INTEGER NOT NULL, partial INTEGER NOT NULL, cost INTEGER,
        rank INTEGER NOT NULL, file INTEGER NOT NULL, reading INTEGER NOT NULL
    );
    CREATE TABLE marks (mark INTEGER PRIMARY KEY, key INTEGER NOT NULL);
    CREATE TABLE conditions (
        mark INTEGER NOT NULL, key INTEGER NOT NULL, needed INTEGER NOT NULL, PRIMARY KEY (mark, key)
    ) WITHOUT ROWID;
    CREATE TABLE copies (key INTEGER PRIMARY KEY);
    CREATE TABLE sums (
        label INTEGER NOT NULL, slot INTEGER NOT NULL, input INTEGER NOT NULL, cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL, output INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL,
        calls INTEGER NOT NULL, partial INTEGER NOT NULL, unpriced INTEGER NOT NULL, cost INTEGER,
        PRIMARY KEY (label, slot)
    ) WITHOUT ROWID;
    CREATE TABLE steps (
        file INTEGER NOT NULL, position INTEGER NOT NULL, thread INTEGER NOT NULL, kind INTEGER NOT NULL,
        ref INTEGER NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, sent INTEGER NOT NULL,
        received INTEGER NOT NULL, error INTEGER NOT NULL, confidence INTEGER, PRIMARY KEY (file, position)
    ) WITHOUT ROWID;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL)
    """,
)

SLOT_MS = 15 * 60_000  # every time zone's days begin on a quarter hour
# The columns of `sums`, each with what one turn adds to it.
SUMS = {
    **{name: name for name in ("input", "cache_read", "cache_write", "output", "cache_write_1h")},
    "calls": "max(summed, 1)",
    "partial": "partial",
    "unpriced": "(cost IS NULL) * max(summed, 1)",
    "cost": "cost",
}
_TURNS = f"""SELECT label, ts, {", ".join(SUMS.values())} FROM turns
    WHERE ts >= ? AND ts < ? AND key NOT IN copies"""


class Label(NamedTuple):
    platform: str
    project: str
    session: str
    subagent: str
    provider: str
    model: str
    speed: str


class Index(NamedTuple):
    db: sqlite3.Connection
    lock_path: str | None

    @contextmanager
    def alone(self, wait: bool = True) -> Iterator[None]:
        """One scan at a time. Raises `BlockingIOError` rather than wait, if told to."""
        if self.lock_path is None:
            yield
            return
        with (
            open(os.open(self.lock_path, os.O_CREAT | os.O_WRONLY, 0o600)) as lock,
            journal.locked(lock.fileno(), wait),
        ):
            yield

    def labels(self) -> dict[int, Label]:
        return {label: Label(*names) for label, *names in self.db.execute("SELECT * FROM labels")}

    def fact(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else ""

    def set_fact(self, name: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def turns(self, since: int, until: int) -> sqlite3.Cursor:
        """Each turn's label, time and `SUMS`, oldest first."""
        return self.db.execute(f"{_TURNS} ORDER BY ts, key", [since, until])

    def sums(self, since: int, until: int, *, by_slot: bool) -> Iterator[tuple[int, ...]]:
        """Rows like those of `turns` that add up to the same. A row's time is in its slot, if asked."""
        first = min(-(-since // SLOT_MS) * SLOT_MS, until)
        last = max(until // SLOT_MS * SLOT_MS, first)
        figures = ", ".join(name if by_slot else f"sum({name})" for name in SUMS)
        yield from self.db.execute(
            f"""SELECT label, slot * {SLOT_MS}, {figures} FROM sums WHERE slot >= ? AND slot < ?
            {"" if by_slot else "GROUP BY label"}""",
            [first // SLOT_MS, last // SLOT_MS],
        )
        for start, end in ((since, first), (last, until)):  # parts of a slot
            if start < end:
                yield from self.db.execute(_TURNS, [start, end])


@contextmanager
def open_index(home: str, *, keep: bool = True, create: bool = True) -> Iterator[Index]:
    """Without `keep`, a copy in memory, so that nothing is recorded."""
    path = os.path.join(journal.folder_of(home), INDEX.file)
    keep = keep and (create or os.path.exists(path))
    with connect(home, INDEX, create=keep) as db:
        if keep:
            db.execute("PRAGMA cache_size = -32000")  # keys are hashes, so writes land all over the file
            yield Index(db, f"{path}.scan")
        else:
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                db.backup(copy)
                yield Index(copy, None)
