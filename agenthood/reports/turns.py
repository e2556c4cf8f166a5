"""Model turns that a coding agent reported to a hook. Never added to its logs, which hold the same turns."""

from sqlite3 import Connection

from agenthood.model import weakest
from agenthood.reports.report import Report, Row
from agenthood.store.ingest import open_ledger

_SUMS = ("calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_QUERY = """SELECT host, model, group_concat(DISTINCT confidence), count(*), sum(input_tokens),
    sum(cache_read_tokens), sum(cache_write_tokens), sum(output_tokens)
    FROM model_calls WHERE scope = 'model_turn' AND ts >= ? GROUP BY host, model"""


def turn_board(home: str, since: int = 0) -> Report:
    with open_ledger(home) as db:
        return read_turn_board(db, since)


def read_turn_board(db: Connection, since: int = 0) -> Report:
    """One row per host and model. There is no cost: a hook may not be told how much was cached."""
    rows = [
        {"name": host or "unknown", "model": model, **_figures(sums, levels.split(","))}
        for host, model, levels, *sums in db.execute(_QUERY, [since])
    ]
    rows.sort(key=lambda row: (-row["total_tokens"], row["name"], row["model"]))
    totals = [sum(row[key] for row in rows) for key in _SUMS]
    return Report(rows, _figures(totals, [row["confidence"] for row in rows]))


def _figures(sums: list[int], levels: list[str]) -> Row:
    return {
        **dict(zip(_SUMS, sums, strict=True)),
        "total_tokens": sum(sums[1:]),
        "cost_usd": None,
        "confidence": weakest(levels),
    }
