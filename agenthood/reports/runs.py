"""Single runs: the latest, the dearest, the slowest, the failed or the unfinished."""

from sqlite3 import Connection

from agenthood.config import Config
from agenthood.errors import AgenthoodError
from agenthood.records import NANO
from agenthood.reports import caveats
from agenthood.reports.periods import moment
from agenthood.reports.report import Report, Row
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs as stored
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query

STATES = ("succeeded", "failed", "parked", "cancelled", "running", "unfinished")


def runs(config: Config, query: Query, sort: str | None, limit: int | None) -> Report:
    """A row's figures include its nested runs. The totals count each model request once."""
    order = {"cost_usd": "cost", "total_tokens": "tokens", "duration_ms": "duration"}.get(sort or "", sort)
    if order and order not in stored.ORDERS:
        raise AgenthoodError(f"--sort is {sort!r}; use {', '.join(stored.ORDERS)}")
    if odd := set(query.where.get("outcome", ())).difference(STATES):
        raise AgenthoodError(f"--where outcome is {odd.pop()!r}; use {', '.join(STATES)}")
    with open_ledger(config.home, config.metrics_export.labels) as db:
        ask.check_keys(db, "--where", query.where, stored.KEYS)
        found = stored.find(db, query, order or "cost", limit and limit + 1)
        report = Report([row_of(run, query) for run in found[:limit]], _totals(db, found[:limit]))
        report.notes = caveats.incomplete(db, config, Query(query.since, query.until))
        if limit and len(found) > limit:
            report.notes.append(f"showing the first {limit:,} runs, and their totals; --limit shows more")
        if not found:
            hint = (
                "try a longer --since, or no --where"
                if ask.time_span(db)
                else "try `agenthood run NAME -- COMMAND`"
            )
            report.notes.append(f"there is no such run in {config.home}; {hint}")
    return report


def spending(home: str, run: str) -> Row:
    """What one run and the runs inside it have spent."""
    with open_ledger(home) as db:
        return _figures(stored.starting_with(db, run, 1))


def row_of(run: stored.StoredRun, query: Query) -> Row:
    """One run, as reports show it."""
    ended = run.outcome not in ("running", "unfinished")
    return {
        "name": run.member,
        "id": run.id,
        "parent": run.parent or None,
        "outcome": run.outcome,
        "error": run.error or None,
        "start": moment(run.ts, query.zone),
        "duration_ms": run.duration_us / 1000 if ended else None,
        **_figures([run]),
        "labels": run.labels,
    }


def _figures(runs: list[stored.StoredRun]) -> Row:
    costs = [run.cost for run in runs if run.cost is not None]
    unpriced, unseen = sum(run.unpriced for run in runs), sum(run.unseen for run in runs)
    return {
        "model_calls": sum(run.model_calls for run in runs),
        "total_tokens": sum(run.total_tokens for run in runs),
        "cost_usd": sum(costs) / NANO if costs else None,
        "estimated_calls": sum(run.estimated for run in runs),
        "unpriced_calls": unpriced,
        "unseen_calls": unseen,
        "cost_complete": not (unpriced or unseen),
    }


def _totals(db: Connection, runs: list[stored.StoredRun]) -> Row:
    shown = {run.id for run in runs}
    outermost = [run for run in runs if not run.parent or shown.isdisjoint(stored.enclosing(db, run.id))]
    return {"runs": len(runs), "failed": sum(run.outcome == "failed" for run in runs), **_figures(outermost)}
