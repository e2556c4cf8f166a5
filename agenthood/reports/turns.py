"""Model turns that a coding agent reported to a hook. Never added to its logs, which hold the same turns."""

from sqlite3 import Connection

from agenthood.reports.report import Report, Row, by_cost, spend
from agenthood.store.figures import Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.opening import open_ledger


def turn_board(home: str, query: ask.Query) -> Report:
    """One row per host and model. There is no cost: a hook may not be told how much was cached."""
    with open_ledger(home) as db:
        return read_turn_board(db, query)


def read_turn_board(db: Connection, query: ask.Query) -> Report:
    """`turn_board`, from a ledger that is open."""
    found = ask.sums(db, "model_turn", query.in_detail(), "platform", "model")
    rows = [
        {"name": host or "unknown", "model": model, **_figures(sums)} for (host, model), sums in found.items()
    ]
    return Report(by_cost(rows), _figures(Sums.of(found.values())))


def _figures(sums: Sums) -> Row:
    figures = spend(sums)
    return {
        "calls": sums.calls,
        **{key: figures[key] for key in figures if not key.endswith(("_calls", "_complete"))},
    }
