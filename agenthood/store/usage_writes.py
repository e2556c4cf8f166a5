"""Write to the index of hosts' logs. A cursor is committed with its rows, so a scan may be killed."""

import os
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct, json

from agenthood.store.usage_index import SLOT_MS, SUMS, Index

Rows = list[tuple[object, ...]]

_REPLACED = (
    *("label", "ts", "input", "cache_read", "cache_write", "output", "cache_write_1h", "searches"),
    *("summed", "partial", "cost", "rank", "file", "reading"),
)
# A file that was rewritten corrects what it said before, even downwards.
_ADD_TURN = f"""INSERT INTO turns VALUES (?{", ?" * len(_REPLACED)}) ON CONFLICT (key) DO UPDATE
    SET {", ".join(f"{column} = excluded.{column}" for column in _REPLACED)}
    WHERE excluded.rank > rank OR (excluded.file = file AND excluded.reading != reading)"""
_ADD_MARKS = "INSERT OR IGNORE INTO marks SELECT key, value FROM json_each(?)"  # twice as fast as row by row

# `stale` lists the labels whose sums must be made again.
_BEGIN = (
    "BEGIN IMMEDIATE",
    "CREATE TEMP TABLE IF NOT EXISTS stale (label INTEGER PRIMARY KEY)",
    """CREATE TEMP TRIGGER IF NOT EXISTS replaced AFTER UPDATE ON turns
    BEGIN INSERT INTO stale SELECT old.label WHERE old.label NOT IN stale; END""",
)
_SETTLE = (
    """CREATE TEMP TABLE outranked AS
    SELECT DISTINCT conditions.key FROM conditions LEFT JOIN marks USING (mark)
    WHERE CASE WHEN needed THEN marks.key IS NULL ELSE marks.key != conditions.key END""",
    """INSERT OR IGNORE INTO stale SELECT label FROM turns WHERE key IN
    (SELECT key FROM outranked UNION ALL SELECT key FROM copies)
    AND (key IN outranked) != (key IN copies)""",
    "DELETE FROM copies WHERE key NOT IN outranked",
    "INSERT OR IGNORE INTO copies SELECT key FROM outranked",
    "DROP TABLE outranked",
    "DELETE FROM sums WHERE label IN stale",
    f"""INSERT INTO sums SELECT label, ts / {SLOT_MS}, {", ".join(f"sum({each})" for each in SUMS.values())}
    FROM turns WHERE label IN stale AND key NOT IN copies GROUP BY 1, 2""",
    "DELETE FROM stale",
)


class Cursor(NamedTuple):
    """How far one reader has come in one file."""

    file: int
    stamp: str  # changes when the file or its reader does
    probe: int  # a checksum of bytes that were read, which appending leaves as it is
    reading: int  # how many times the file was begun again
    found: int  # turns or steps in this reading
    bad: int
    state: bytes


class Batch(Struct):
    begun_again: int | None = None  # a file whose steps are out of date
    labels: dict[int, tuple[str, ...]] = {}
    turns: Rows = []
    marks: dict[int, int] = {}  # each with the first turn to make it
    conditions: Rows = []
    steps: Rows = []
    cursors: Rows = []


def cursors(index: Index) -> dict[int, Cursor]:
    return {row[0]: Cursor(*row) for row in index.db.execute("SELECT * FROM cursors")}


def add(index: Index, batch: Batch) -> None:
    _begin(index)
    db = index.db
    if batch.begun_again is not None:
        db.execute("DELETE FROM steps WHERE file = ?", [batch.begun_again])
    db.executemany(_ADD_TURN, batch.turns)
    db.execute(_ADD_MARKS, [json.encode(batch.marks).decode()])
    for conflict, table, rows in (
        ("IGNORE", "labels", [(label, *names) for label, names in batch.labels.items()]),
        ("IGNORE", "stale", [(label,) for label in batch.labels]),
        ("IGNORE", "conditions", batch.conditions),
        ("REPLACE", "steps", batch.steps),
        ("REPLACE", "cursors", batch.cursors),
    ):
        if rows:
            db.executemany(
                f"INSERT OR {conflict} INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows
            )


def set_costs(index: Index, cost: Callable[..., int | None]) -> None:
    _begin(index)
    index.db.create_function("cost_of", 9, cost)
    index.db.execute(
        """UPDATE turns SET cost = cost_of(
        label, ts, summed, input, cache_read, cache_write, output, cache_write_1h, searches)"""
    )


def commit(index: Index) -> None:
    _begin(index)
    if index.db.execute("SELECT 1 FROM stale").fetchone():
        for statement in _SETTLE:
            index.db.execute(statement)
        index.set_fact("revision", os.urandom(8).hex())
    index.db.execute("COMMIT")


def _begin(index: Index) -> None:
    if not index.db.in_transaction:
        for statement in _BEGIN:
            index.db.execute(statement)
