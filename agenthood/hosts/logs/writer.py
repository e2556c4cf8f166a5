"""Turn what readers find into the index's rows, in batches."""

import re
from collections import defaultdict
from collections.abc import Iterable

from agenthood.events import RANK, clean_name
from agenthood.hosts.logs.pricing import list_cost
from agenthood.hosts.logs.readers import Found
from agenthood.hosts.logs.records import Step, Turn, digest, folder_name
from agenthood.ledger.usage_index import ADD_TURN, Cursor, Index

_BATCH = 5000
_EARLIEST, _LATEST = 946_684_800_000, 7_258_118_400_000  # the years 2000 and 2200
_PATH = re.compile(r"[/~]|\.\.?/|[A-Za-z]:[/\\]")
_ADD_CURSOR = "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?)"
_ADD_LABEL = "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_ADD_MARK = "INSERT OR IGNORE INTO marks VALUES (?, ?)"
_ADD_CONDITION = "INSERT OR IGNORE INTO conditions VALUES (?, ?, ?)"
_ADD_STEP = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


class Writer:
    """Cursors are committed with the rows that they stand for, so a scan can be killed at any point."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._rows: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._labels: dict[tuple[object, ...], int] = {}
        self._turns: dict[int, Turn] = {}
        self._platform, self._cursor = "", Cursor(0)
        self._found = self._bad = 0

    def begin(self, platform: str, cursor: Cursor, again: bool) -> None:
        self._platform, self._cursor = platform, cursor
        self._found, self._bad = cursor.found, 0
        self._turns.clear()
        if again:
            self._write()
            self._index.db.execute("DELETE FROM steps WHERE file = ?", [cursor.file])

    def add(self, batch: Iterable[Found]) -> None:
        turns = self._turns
        for found in batch:
            if isinstance(found, Step):
                self._add_step(found)
            elif not any(found.usage[:4]):
                continue
            elif not _EARLIEST <= found.ts < _LATEST:
                self._bad += 1
                continue
            elif (kept := turns.get(found.key)) is None or found.rank > kept.rank:
                turns[found.key] = found
            self._found += 1
        if len(turns) > _BATCH:
            self._add_turns()
        if sum(map(len, self._rows.values())) > _BATCH:
            self._write()

    def counts(self) -> tuple[int, int]:
        """Turns or steps in this reading of the file, and turns refused since `begin`."""
        return self._found, self._bad

    def finish(self, cursor: Cursor) -> None:
        self._add_turns()
        self._rows[_ADD_CURSOR].append(cursor)

    def commit(self) -> None:
        self._write()
        self._index.revise()
        self._index.db.execute("COMMIT")

    def _write(self) -> None:
        if not self._index.db.in_transaction:
            self._index.db.execute("BEGIN IMMEDIATE")
        for statement, rows in self._rows.items():
            self._index.db.executemany(statement, rows)
        self._rows.clear()

    def _add_turns(self) -> None:
        turns, marks, conditions = (self._rows[each] for each in (ADD_TURN, _ADD_MARK, _ADD_CONDITION))
        file, reading = self._cursor.file, self._cursor.reading
        for key, turn in self._turns.items():
            usage = turn.usage
            names = (self._platform, turn.project, turn.session, turn.subagent, turn.provider, turn.model)
            label = self._labels.get((names, usage.tier)) or self._add_label(names, usage.tier)
            cost = list_cost(turn.provider, turn.model, usage, turn.ts, turn.summed)
            searches = usage.extras[0][1] if usage.extras else 0
            figures = (*usage[:5], searches, turn.summed, int(turn.partial), cost)
            turns.append((key, label, turn.ts, *figures, turn.rank, file, reading))
            for mark in turn.marks:
                marks.append((mark, key))
            for mark in turn.yields:
                conditions.append((mark, key, 0))
            for mark in turn.needs:
                conditions.append((mark, key, 1))
        self._turns.clear()

    def _add_label(self, names: tuple[str, ...], tier: tuple[tuple[str, str], ...]) -> int:
        row = (*map(_as_name, names), dict(tier).get("speed", ""))
        label = self._labels[names, tier] = digest("\0".join(row))
        self._rows[_ADD_LABEL].append((label, *row))
        return label

    def _add_step(self, step: Step) -> None:
        from agenthood.measure.payloads import measure  # only the tool view needs the tokenizer

        sizes = [None if part is None else measure(part, step.model) for part in (step.sent, step.received)]
        weakest = min((RANK[size.confidence] for size in sizes if size), default=None)
        place = self._cursor.file, self._found, digest(step.thread) if step.thread else 0
        what = int(step.kind), step.ref, _as_name(step.server), _as_name(step.tool)
        tokens = (size.tokens if size else 0 for size in sizes)
        self._rows[_ADD_STEP].append((*place, *what, *tokens, int(step.error), weakest))


def _as_name(name: str) -> str:
    """A local model is often named by its file's path."""
    return clean_name(folder_name(name) if _PATH.match(name) else name)
