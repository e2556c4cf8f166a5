"""Runs, model spend and tools, from the ledger. Each table is read once, however many ranges there are."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from agenthood.model import NANO
from agenthood.reports import telemetry
from agenthood.reports.dashboard.tables import top
from agenthood.reports.dashboard.timeline import Point, Range, stack
from agenthood.reports.report import Row
from agenthood.reports.status import NO_MEMBER
from agenthood.store.rollups import Summary
from agenthood.store.schema import SPEND_SLOT_MS
from agenthood_exporters.schema import OUTCOMES

_SPENT = ("model_calls", "total_tokens", "cost", "unpriced_calls", "estimated_calls")
_TOOL = ("name", "server", "calls", "errors", "unmeasured", "p95_ms", "total_tokens", "confidence")


def first_event(db: Connection) -> int | None:
    queries = (f"min(slot) * {SPEND_SLOT_MS} FROM spend", "min(ts) FROM runs", "min(ts) FROM calls")
    times = [db.execute(f"SELECT {query}").fetchone()[0] for query in queries]
    return min((ts for ts in times if ts is not None), default=None)


class Agents:
    def __init__(self, db: Connection, spans: list[Range]) -> None:
        self._db = db
        # The shortest range that holds a row stands for its time.
        since = f"CASE {' '.join(f'WHEN ts >= {span.since} THEN {span.since}' for span in spans)} ELSE 0 END"
        self._runs = Counter(
            db.execute(
                f"""SELECT {since}, member, outcome, printf('%.1e', duration_us)
                FROM runs WHERE outcome IS NOT NULL"""
            )
        )
        self._shares = db.execute(
            f"SELECT {since}, server, name, sum(carried_tokens), sum(cost) FROM shares GROUP BY 1, 2, 3"
        ).fetchall()
        self._spend = db.execute(
            f"SELECT slot * {SPEND_SLOT_MS}, member, calls, tokens, cost, unpriced, estimated FROM spend"
        ).fetchall()

    def view(self, span: Range) -> Row:
        sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
        times: defaultdict[str, Summary] = defaultdict(Summary)
        for (since, member, outcome, duration), runs in self._runs.items():
            if since >= span.since:
                sums[member][outcome] += runs
                times[member].add(Summary(durations={round(float(duration)): runs}))
        for ts, member, *figures in self._spend:
            if ts >= span.since:
                for key, value in zip(_SPENT, figures, strict=True):
                    sums[member][key] += value
        members = [
            {
                "name": member or NO_MEMBER,
                **_figures(figures),
                "p50_ms": times[member].percentile_ms(50),
                "p95_ms": times[member].percentile_ms(95),
            }
            for member, figures in sums.items()
        ]
        members.sort(key=lambda row: (-row["total_tokens"], -row["runs"], row["name"]))
        return {
            "totals": _figures(sum(sums.values(), Counter())),
            "spend": stack(self._points(), span),
            "members": top(members),
            "tools": top(self._board("tool", span)),
            "servers": top(self._board("mcp", span)),
        }

    def _points(self) -> Iterator[Point]:
        for ts, member, _, tokens, cost, unpriced, estimated in self._spend:
            yield Point(ts, member or NO_MEMBER, cost / NANO, tokens, unpriced, estimated)

    def _board(self, by: str, span: Range) -> list[Row]:
        """Direct tokens, with the carried tokens and share of cost where a run's model calls were metered."""
        shares: defaultdict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        for since, server, name, carried, cost in self._shares:
            if since >= span.since:
                key = (name, server) if by == "tool" else (server or telemetry.NONE, None)
                shares[key].update({"carried": carried} | ({} if cost is None else {"cost": cost}))
        rows = {
            (row["name"], row.get("server")): {key: row.get(key) for key in _TOOL}
            for row in telemetry.board(self._db, by, span.since).rows
        }
        for (name, server), share in shares.items():  # a tool with no wrapper is known only by its share
            row = rows.setdefault((name, server), {"name": name, "server": server})
            row["carried_tokens"] = share["carried"]
            row["cost_usd"] = share["cost"] / NANO if "cost" in share else None
        return sorted(
            rows.values(), key=lambda row: -(row.get("total_tokens", 0) + row.get("carried_tokens", 0))
        )


def _figures(sums: Counter[str]) -> Row:
    decided = sums["succeeded"] + sums["failed"]
    priced = sums["model_calls"] > sums["unpriced_calls"] and (sums["cost"] or not sums["unpriced_calls"])
    return {
        "runs": sum(sums[outcome] for outcome in OUTCOMES),
        "failed": sums["failed"],
        "success_rate": sums["succeeded"] / decided if decided else None,
        "cost_usd": sums["cost"] / NANO if priced else None,
        **{key: sums[key] for key in _SPENT if key != "cost"},
    }
