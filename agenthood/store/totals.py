"""Lifetime counters and spend. Reading them costs the same however many events there have been."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from sqlite3 import Connection

import msgspec

from agenthood.config.settings import Budgets
from agenthood.model import NANO, Confidence, Event, ModelCall
from agenthood.store.schema import SPEND_SLOT_MS
from agenthood.store.tally import tally
from agenthood_exporters.counters import MAX_ROWS, OTHER, Counters, Labels

_decode_labels = msgspec.json.Decoder(tuple[str, ...]).decode
_decode_fields = msgspec.json.Decoder(dict[str, int]).decode

Spent = defaultdict[tuple[str, str], int]  # nano-dollars by member ("" for all) and period


def read(db: Connection, family: str | None = None) -> Counters:
    counters = Counters()
    query = "SELECT family, labels, fields FROM totals"
    for name, labels, fields in (
        db.execute(f"{query} WHERE family = ?", [family]) if family else db.execute(query)
    ):
        counters.row(name, _decode_labels(labels)).update(_decode_fields(fields))
    return counters


def add(db: Connection, events: list[Event]) -> None:
    """Rows are loaded as the events name them, so the cost follows the batch and not the ledger."""
    counters = Counters()
    sizes: dict[str, int] = {}

    def load(family: str, labels: Labels) -> Labels:
        if labels in counters.rows(family):
            return labels
        key = [family, _text(labels)]
        if stored := db.execute("SELECT fields FROM totals WHERE family = ? AND labels = ?", key).fetchone():
            counters.row(family, labels).update(_decode_fields(stored[0]))
            return labels
        if family not in sizes:
            (sizes[family],) = db.execute("SELECT count(*) FROM totals WHERE family = ?", [family]).fetchone()
        if sizes[family] >= MAX_ROWS and labels != (other := (OTHER,) * len(labels)):
            return load(family, other)
        sizes[family] += 1
        return labels

    tally(events, counters, load)
    rows = [(family, _text(labels), _text(fields)) for family, labels, fields in counters]
    db.executemany("INSERT OR REPLACE INTO totals VALUES (?, ?, ?)", rows)
    db.executemany(
        """INSERT INTO spend VALUES (?, ?, 1, ?, ?, ?, ?) ON CONFLICT (slot, member) DO UPDATE SET
        calls = calls + 1, tokens = tokens + excluded.tokens, cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced, estimated = estimated + excluded.estimated""",
        [
            (
                c.ts // SPEND_SLOT_MS,
                c.member,
                c.total_tokens,
                c.cost or 0,
                c.unpriced,
                c.confidence != Confidence.NATIVE,
            )
            for c in _billed(events)
        ],
    )


def period_starts() -> dict[str, int]:
    """When the local day and month began, in epoch milliseconds."""
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
    return {
        "daily": int(midnight.timestamp()) * 1000,
        "monthly": int(midnight.replace(day=1).timestamp()) * 1000,
    }


def read_spent(db: Connection, starts: dict[str, int]) -> Spent:
    spent: Spent = defaultdict(int)
    for period, start in starts.items():
        query = "SELECT member, sum(cost) FROM spend WHERE slot >= ? GROUP BY member"
        for member, cost in db.execute(query, [start // SPEND_SLOT_MS]):
            _spend(spent, member, period, cost)
    return spent


def add_spent(spent: Spent, events: Iterable[Event], starts: dict[str, int]) -> None:
    for call in _billed(events):
        for period, start in starts.items():
            if call.ts >= start:
                _spend(spent, call.member, period, call.cost or 0)


def add_budgets(counters: Counters, budgets: Budgets, spent: Spent) -> None:
    for member, period, dollars in budgets.each():
        # A limit of nothing is passed by any spending, and still has a ratio.
        counters.row("budget", (member, period)).update(
            spent=spent[member, period], limit=round(dollars * NANO) or 1
        )


def _spend(spent: Spent, member: str, period: str, cost: int) -> None:
    for owner in {member, ""}:
        spent[owner, period] += cost


def _billed(events: Iterable[Event]) -> list[ModelCall]:
    return [event for event in events if isinstance(event, ModelCall) and event.scope == "call"]


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()
