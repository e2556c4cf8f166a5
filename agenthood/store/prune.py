"""Drop old detail. Lifetime totals, this month's spend and the keys of imported records stay.

Recording only appends to the journal, so it never waits for this. A scrape needs the write lock to
fold, so the work is cut into short transactions with a gap after each.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from agenthood import system
from agenthood.store import journal, rollups, totals
from agenthood.store.database import connect
from agenthood.store.ingest import DETAIL_TABLES, open_ledger
from agenthood.store.schema import LEDGER, SPEND_SLOT_MS

BATCH_ROWS, BATCH_PAGES = 20_000, 2_000
_ZONES_APART_MS = 26 * 3_600_000  # another process's month may begin this much earlier than ours


def count_old(home: str, cutoff: int) -> dict[str, int]:
    """How many rows of each detail table are older than the cutoff."""
    with open_ledger(home) as db:
        return {
            table: db.execute(f"SELECT count(*) {_old_rows(db, table)}", [cutoff]).fetchone()[0]
            for table in DETAIL_TABLES.values()
        }


def drop_old(home: str, cutoff: int) -> dict[str, int]:
    """Returns the rows dropped from each detail table. If it is interrupted, the next call finishes."""
    dropped = dict.fromkeys(DETAIL_TABLES.values(), 0)
    if not os.path.isdir(journal.folder_of(home)):
        return dropped
    finished = False
    while not finished:
        with _turn(), open_ledger(home, write=True) as db:
            room = BATCH_ROWS
            for table in dropped:
                count = _drop_rows(db, table, cutoff, room)
                dropped[table] += count
                room -= count
            if finished := room > 0:
                _drop_sums(db, cutoff)
    _release_space(home)
    return dropped


def size_on_disk(home: str) -> int:
    """The database's bytes, without the journal that waits to be folded."""
    with open_ledger(home) as db:
        (size,) = db.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
    return int(size) if os.path.isdir(journal.folder_of(home)) else 0


def _old_rows(db: Connection, table: str) -> str:
    if table != "runs":
        return f"FROM {table} WHERE ts < ?"
    db.create_function("is_running", 2, system.is_running)
    return "FROM runs WHERE ts < ? AND (outcome IS NOT NULL OR NOT is_running(machine, pid))"


def _drop_rows(db: Connection, table: str, cutoff: int, most: int) -> int:
    key = "id" if table == "runs" else "rowid"
    query = f"DELETE FROM {table} WHERE {key} IN (SELECT {key} {_old_rows(db, table)} LIMIT ?)"
    return db.execute(query, [cutoff, most]).rowcount


def _drop_sums(db: Connection, cutoff: int) -> None:
    rollups.drop_before(db, cutoff)
    budgeted = totals.period_starts()["monthly"] - _ZONES_APART_MS
    db.execute("DELETE FROM spend WHERE slot < ?", [min(cutoff, budgeted) // SPEND_SLOT_MS])


def _release_space(home: str) -> None:
    with connect(home, LEDGER) as db:
        (free,) = db.execute("PRAGMA freelist_count").fetchone()
        for _ in range(0, free, BATCH_PAGES):
            with _turn():
                db.executescript(f"PRAGMA incremental_vacuum({BATCH_PAGES})")  # `execute` frees one page
        db.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def _turn() -> Iterator[None]:
    """SQLite's waiters poll and do not queue, so they get the lock only if it is often free."""
    started = time.monotonic()
    yield
    time.sleep(min((time.monotonic() - started) / 2, 0.1))
