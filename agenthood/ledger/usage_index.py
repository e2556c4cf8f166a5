"""The index of hosts' logs, format version 1: names and numbers, with ids and paths as hashes.

Turns are only added or corrected, so history outlives the logs. `cost` is at list prices; a user's own
prices are applied when the index is read.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from agenthood.ledger import journal
from agenthood.ledger.database import Layout, connect

INDEX = Layout(
    "usage.db",
    1,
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
    CREATE VIEW copies AS SELECT conditions.key FROM conditions LEFT JOIN marks USING (mark)
        WHERE CASE WHEN needed THEN marks.key IS NULL ELSE marks.key != conditions.key END;
    CREATE VIEW counted AS SELECT * FROM turns WHERE key NOT IN copies;
    CREATE TABLE steps (
        file INTEGER NOT NULL, position INTEGER NOT NULL, thread INTEGER NOT NULL, kind INTEGER NOT NULL,
        ref INTEGER NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, sent INTEGER NOT NULL,
        received INTEGER NOT NULL, error INTEGER NOT NULL, confidence INTEGER, PRIMARY KEY (file, position)
    ) WITHOUT ROWID;
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL)
    """,
)

# A file that was rewritten corrects what it said before, even downwards.
ADD_TURN = """
    INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET
    (label, ts, input, cache_read, cache_write, output, cache_write_1h, searches, summed, partial, cost,
     rank, file, reading) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
    WHERE ?13 > rank OR (?14 = file AND ?15 != reading)"""


class Cursor(NamedTuple):
    """How far one reader has come in one file."""

    file: int
    stamp: str = ""  # changes when the file or its reader does
    probe: int = 0  # a checksum of bytes that were read, which appending leaves as it is
    reading: int = 0  # how many times the file was begun
    found: int = 0  # turns or steps in this reading
    bad: int = 0
    state: bytes = b"{}"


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

    def cursors(self) -> dict[int, Cursor]:
        return {row[0]: Cursor(*row) for row in self.db.execute("SELECT * FROM cursors")}

    def labels(self) -> dict[int, Label]:
        return {label: Label(*names) for label, *names in self.db.execute("SELECT * FROM labels")}

    def fact(self, name: str) -> str:
        row = self.db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else ""

    def set_fact(self, name: str, value: str) -> None:
        self.db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, value])

    def revise(self) -> None:
        """Tell readers that keep totals that they are out of date."""
        self.set_fact("revision", os.urandom(8).hex())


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
