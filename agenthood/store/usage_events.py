"""The events of hosts' conversations, in the usage index."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import Any

SCHEMA = """
    CREATE TABLE steps (
        file INTEGER NOT NULL, position INTEGER NOT NULL, thread INTEGER NOT NULL, kind INTEGER NOT NULL,
        ref INTEGER NOT NULL, server TEXT NOT NULL, tool TEXT NOT NULL, sent INTEGER NOT NULL,
        received INTEGER NOT NULL, error INTEGER NOT NULL, confidence INTEGER, PRIMARY KEY (file, position)
    ) WITHOUT ROWID"""


def from_version_1(db: Connection) -> None:
    """The table is as it was."""


def add(db: Connection, rows: Sequence[tuple[object, ...]]) -> None:
    """Store events, each with its file and position first."""
    db.executemany(f"INSERT OR REPLACE INTO steps VALUES (?{', ?' * 10})", rows)


def forget(db: Connection, file: int) -> None:
    """Drop the events of a file that is being read again."""
    db.execute("DELETE FROM steps WHERE file = ?", [file])


def files(db: Connection) -> list[int]:
    """The files that have events, the longest first."""
    return [file for (file,) in db.execute("SELECT file FROM steps GROUP BY 1 ORDER BY count(*) DESC, 1")]


def refs(db: Connection, file: int, kind: int) -> list[int]:
    """What a file's events of one kind refer to."""
    return [ref for (ref,) in db.execute("SELECT ref FROM steps WHERE file = ? AND kind = ?", [file, kind])]


def of_file(db: Connection, file: int) -> Iterable[Any]:
    """A file's events, in order."""
    return db.execute("SELECT * FROM steps WHERE file = ? ORDER BY position", [file])
