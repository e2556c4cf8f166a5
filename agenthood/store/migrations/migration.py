"""Bring a version 1 ledger to version 2. `database.connect` runs this in one transaction."""

from collections import Counter
from collections.abc import Iterator
from sqlite3 import Connection

import msgspec

from agenthood.records import Confidence, Scope
from agenthood.store.database import run_script
from agenthood.store.figures import NOTHING, Sums
from agenthood.store.ledger import query, running_sums
from agenthood.store.ledger.ingest import add_detail
from agenthood.store.ledger.running_sums import MAIN, OPENING, OWNERS, Slice
from agenthood.store.ledger.schema import RUNS_AND_STEPS, as_json
from agenthood.store.migrations import v1
from agenthood.store.query import Names, Query

_BATCH = 50_000
_TOOL = ("member", "server", "tool")
# Each family of version 1's totals, with the scopes that it summed and its labels as keys.
_FAMILIES: dict[str, tuple[tuple[Scope, ...], Names]] = {
    "run": (("run",), ("member",)),
    "model": (("model",), ("member", "provider", "model")),
    "turn": (("model_turn",), ("platform", "model")),
    "tool": (("call", "share"), _TOOL),
    "tool_defs": (("tool_defs",), _TOOL),
    "hook": (("hook",), ("server", "tool")),
}
Totals = dict[Names, Counter[str]]


def from_version_1(db: Connection) -> None:
    """Convert each row to a step. Pruned history, which is left only in totals, becomes opening sums."""
    run_script(
        db,
        f"""DROP INDEX runs_by_time; DROP INDEX runs_unfinished; DROP TABLE rollups;
        ALTER TABLE folded RENAME TO ingested; ALTER TABLE runs RENAME TO runs_v1; {RUNS_AND_STEPS}""",
    )
    for name, kind in v1.TABLES.items():
        table = "runs_v1" if name == "runs" else name
        rows = db.execute(f"SELECT * FROM {table} ORDER BY ts")
        columns = [column[0] for column in rows.description]
        while batch := rows.fetchmany(_BATCH):
            events = (dict(zip(columns, row, strict=True)) for row in batch)
            add_detail(db, [v1.record_of(kind, event) for event in events], version=1)
        db.execute(f"DROP TABLE {table}")
    for family, (scopes, keys) in _FAMILIES.items():
        totals = _read_totals(db, family)
        views = _views(db, scopes[0], totals) if keys == _TOOL else {}
        for scope in scopes:
            running_sums.add(db, MAIN, list(_opening_sums(db, scope, keys, totals, views)))
        for names, view in views.items():  # these families have gained the label `seen_by`
            relabel = "UPDATE totals SET labels = ? WHERE family = ? AND labels = ?"
            db.execute(relabel, [as_json((*names, view)), family, as_json(names)])
    running_sums.add(db, OWNERS, list(_pruned_spend(db)))
    db.execute("DROP TABLE spend")


def _read_totals(db: Connection, family: str) -> Totals:
    rows = db.execute("SELECT labels, fields FROM totals WHERE family = ?", [family])
    return {tuple(msgspec.json.decode(names)): Counter(msgspec.json.decode(fields)) for names, fields in rows}


def _views(db: Connection, scope: Scope, totals: Totals) -> dict[Names, str]:
    """Each tool's `seen_by`: that of most of its calls. If they were pruned, "server" for an MCP tool."""
    seen = sorted(query.sums(db, scope, Query(), *_TOOL, "seen_by").items(), key=lambda row: row[1].calls)
    known = {names[:-1]: names[-1] for names, _ in seen}
    return {names: known.get(names) or ("server" if names[1] else "agent") for names in totals}


def _opening_sums(
    db: Connection, scope: Scope, keys: Names, totals: Totals, views: dict[Names, str]
) -> Iterator[Slice]:
    left = {names: _as_sums(scope, fields) for names, fields in totals.items()}
    other = ("other",) * len(keys)  # where version 1 added up the names past its limit
    for names, detail in query.sums(db, scope, Query(), *keys).items():
        names = names if names in left else other
        left[names] = left.get(names, NOTHING).minus(detail)
    for names, difference in left.items():
        rest = Sums._make(max(figure, 0) for figure in difference)
        values = dict(zip(keys, names, strict=True), seen_by=views.get(names, ""))
        if scope == "share":
            values.update(seen_by="agent", cause="tool")
        if rest.calls or rest.cost or rest.carried_tokens:
            yield Slice(scope, tuple(values.get(key, "") for key in MAIN.keys), OPENING, rest)


def _as_sums(scope: Scope, fields: Counter[str]) -> Sums:
    if scope == "share":
        return Sums(cost=fields["cost"], priced=int("cost" in fields), carried_tokens=fields["carried"])
    outcomes = fields["failed"] + fields["errors"], fields["parked"], fields["cancelled"]
    calls = fields["calls"] or fields["succeeded"] + sum(outcomes)
    buckets = (fields[name] for name in ("input", "cache_read", "cache_write", "output"))
    whole = Sums(calls, *outcomes, fields["duration_us"], *buckets)._replace(
        unmeasured=fields["unmeasured"], **{level.name.lower(): fields[level] for level in Confidence}
    )
    if scope == "model" and "cost" in fields:
        whole = whole._replace(cost=fields["cost"], priced=calls - fields["unpriced"])
    return whole._replace(unpriced=fields["unpriced"])


def _pruned_spend(db: Connection) -> Iterator[Slice]:
    """This month's spend whose steps were pruned. Version 1 kept it for the budgets."""
    kept = {
        (each.slot, *each.names): each.sums
        for each in running_sums.scan(db, ("member",), "scope = 'model'", [])
    }
    for slot, member, calls, cost, unpriced in db.execute(
        "SELECT slot, member, calls, cost, unpriced FROM spend"
    ).fetchall():
        detail = kept.get((slot, member), NOTHING)
        if calls > detail.calls:
            rest = Sums(calls - detail.calls, cost=cost - detail.cost, unpriced=unpriced - detail.unpriced)
            yield from (Slice("model", (owner,), slot, rest) for owner in {"", member})
