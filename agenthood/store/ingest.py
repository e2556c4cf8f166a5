"""Fold the journal into SQLite, exactly once however the folding process ends."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from sqlite3 import Connection
from typing import Any

from msgspec.structs import astuple

from agenthood.model import Call, Event, Fault, ModelCall, Run, Share
from agenthood.store import journal, rollups, totals
from agenthood.store.database import connect, transaction
from agenthood.store.schema import LEDGER

DETAIL_TABLES: dict[type[Event], str] = {
    Run: "runs",
    Call: "calls",
    ModelCall: "model_calls",
    Share: "shares",
    Fault: "faults",
}
_NAMES_KEPT = 200  # a reader that saw a sealed file can still tell that it has been folded since


@contextmanager
def open_ledger(home: str, *, write: bool = False) -> Iterator[Connection]:
    """One transaction over everything recorded so far. Reading an empty home creates nothing."""
    folder = journal.folder_of(home)
    on_disk = write or os.path.isdir(folder)  # asked once, as a writer may make the folder at any moment
    with connect(home, LEDGER, create=on_disk) as db:
        if on_disk:
            _fold(db, folder)
        with transaction(db, write=write):
            yield db


def ingest_if_free(home: str) -> None:
    """Keep the journal small, unless another process is at it."""
    with suppress(BlockingIOError), connect(home, LEDGER, create=True, wait=False) as db:
        _fold(db, journal.folder_of(home))


def apply(db: Connection, events: list[Event]) -> None:
    """Add events to the detail, the totals and the rollups, inside the caller's transaction."""
    kinds: defaultdict[type[Event], list[Any]] = defaultdict(list)
    for event in events:
        kinds[type(event)].append(event)
    for kind, table in DETAIL_TABLES.items():
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(kind.__struct_fields__))})"
        if kind is Run:  # a run's end wins over its start, in whichever order they are folded
            insert += """ ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, error = excluded.error,
                duration_us = excluded.duration_us WHERE excluded.outcome IS NOT NULL"""
        db.executemany(insert, map(astuple, kinds[kind]))
    totals.add(db, events)
    rollups.add(db, kinds[Call])


def is_folded(db: Connection, name: str) -> bool:
    return db.execute("SELECT 1 FROM folded WHERE name = ?", [name]).fetchone() is not None


def _fold(db: Connection, folder: str) -> None:
    """A file's rows, totals and name are committed together, and only then is the file removed."""
    if not any(name.endswith(".jsonl") for name in os.listdir(folder)):
        return
    with transaction(db):
        journal.seal(folder)
        names = journal.sealed_names(folder)
        for name in names:
            if not is_folded(db, name):
                for events in journal.read_sealed(os.path.join(folder, name)):
                    apply(db, events)
                db.execute("INSERT INTO folded VALUES (?)", [name])
        keep = _NAMES_KEPT + len(names)
        db.execute("DELETE FROM folded WHERE rowid <= (SELECT max(rowid) FROM folded) - ?", [keep])
    for name in names:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(folder, name))
