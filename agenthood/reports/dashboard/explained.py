"""`explain` on the page: each range's bill by cause, its savings, and its dearest conversations."""

from collections.abc import Callable
from functools import partial
from sqlite3 import Connection

from agenthood.config import Config
from agenthood.reports import explain_logs, explain_runs, status
from agenthood.reports.dashboard.ranges import Range
from agenthood.reports.dashboard.tables import table
from agenthood.reports.report import Report, Row
from agenthood.reports.stores.logs import Logs
from agenthood.reports.usage import report as usage
from agenthood.store.ledger import runs

DEAREST, MAX_SAVINGS, MAX_BARS = 3, 10, 120


class Explainer:
    """Works each conversation out once, however many ranges it is the dearest of."""

    def __init__(self) -> None:
        self.conversations: dict[str, Row | None] = {}

    def of_runs(self, db: Connection, config: Config, spans: list[Range]) -> list[Row | None]:
        """The user's own agents, for each range."""
        found = []
        for span, report in zip(
            spans, explain_runs.of_periods(db, config, [span.query for span in spans]), strict=True
        ):
            of_runs = status.has_runs(db, *span.query.where)
            dearest = (
                [run for run in runs.find(db, span.query, "cost", DEAREST) if run.cost] if of_runs else []
            )
            for run in dearest:
                self._add(run.id, run.member, partial(explain_runs.of_run, db, config, run, span.query))
            found.append(self._view(report, [run.id for run in dearest]))
        return found

    def of_sessions(self, logs: Logs, spans: list[Range]) -> list[Row | None]:
        """Coding agents, for each range."""
        found = []
        for span, report in zip(
            spans, explain_logs.of_periods(logs, [span.query for span in spans]), strict=True
        ):
            dearest = usage.report(logs.asking(span.query), "session").rows[:DEAREST]
            for row in dearest:
                explain = partial(explain_logs.of_session, logs, row["platform"], row["name"])
                self._add(row["name"], ", ".join(row["projects"]) or row["platform"], explain)
            found.append(self._view(report, [row["name"] for row in dearest]))
        return found

    def _add(self, key: str, name: str, explain: Callable[[], Report]) -> None:
        if key not in self.conversations:
            self.conversations[key] = _growth(key, name, explain())

    def _view(self, report: Report, dearest: list[str]) -> Row | None:
        if not any(row["cost_usd"] and row["kind"] != "unlogged" for row in report.rows):
            return None
        savings = report.extra["savings"][:MAX_SAVINGS]
        return {
            "causes": table(report.rows, "kind", "server", "cost_usd"),
            "savings": [{key: row[key] for key in ("kind", "name", "cost_usd", "advice")} for row in savings],
            "dearest": [key for key in dearest if self.conversations[key]],
        }


def _growth(key: str, name: str, report: Report) -> Row | None:
    """The main conversation's turns. A bar that stands for several has the largest context among them."""
    turns = [turn for turn in report.extra["turns"] if turn["conversation"] == 1]
    if not turns:
        return None
    size, bars = -(-len(turns) // MAX_BARS), []
    for start in range(0, len(turns), size):
        some = turns[start : start + size]
        bars.append(
            {
                "name": f"Turn {start + 1}"
                if len(some) == 1
                else f"Turns {start + 1} to {start + len(some)}",
                "context_tokens": max(turn["context_tokens"] for turn in some),
                "cost_usd": sum(turn["cost_usd"] or 0 for turn in some),
                **{mark: int(any(turn[mark] for turn in some)) for mark in ("compacted", "cache_miss")},
            }
        )
    keys = "context_tokens", "cost_usd", "compacted", "cache_miss"
    return {"id": key, "name": name, "cost_usd": report.totals["cost_usd"], "turns": table(bars, *keys)}
