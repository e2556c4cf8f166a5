"""Everything that the page shows: names and numbers, and no path, since the file gets passed around."""

from datetime import datetime
from sqlite3 import Connection

from agenthood.config import Config
from agenthood.model import now_ms
from agenthood.reports.dashboard import tables
from agenthood.reports.dashboard.agents import Agents, first_event
from agenthood.reports.dashboard.hosts import Hosts
from agenthood.reports.dashboard.timeline import Range, ranges
from agenthood.reports.footprint import footprint
from agenthood.reports.report import Report, Row
from agenthood.reports.status import status
from agenthood.reports.surfaces import surface_board
from agenthood.reports.turns import read_turn_board
from agenthood.reports.usage_logs import open_logs
from agenthood.sources.logs.scan import Progress, no_progress
from agenthood.store.ledger import open_ledger
from agenthood.store.query import Query

MAX_BUDGETS = 4
_USUAL_RANGE = 2  # 30 days


def collect(
    config: Config, host_tools: bool = False, progress: Progress = no_progress
) -> tuple[Row, list[str]]:
    """The page's data, and notes for the terminal."""
    lifetime, static, now = status(config), footprint(), now_ms()
    with open_logs(config, Query(), progress) as logs:
        hosts = Hosts(logs, host_tools)
        with open_ledger(config.home) as db:
            oldest = min(first_event(db) or now, hosts.first or now)
            spans = ranges(oldest, now)
            views = _from_ledger(db, spans)
        for span, view in zip(spans, views, strict=True):
            board = surface_board(config, span.since, static=static)
            view["surfaces"] = {kind: tables.of_surfaces(board, kind) for kind in ("runtime", "static")}
            view["hosts"] = hosts.view(span)

    everything = views[-1]
    recorded = any((lifetime.rows, everything["surfaces"]["runtime"]["rows"], everything["turns"]["rows"]))
    page = {
        "written": f"{datetime.fromtimestamp(now / 1000).astimezone():%Y-%m-%d %H:%M %Z}",
        "ranges": views if recorded or static.rows or _has_activity(everything) else [],
        "first": _first_shown(spans, views, oldest),
        "recorded": recorded,
        "budgets": sorted(lifetime.extra["budgets"], key=lambda budget: -budget["used"])[:MAX_BUDGETS],
        "notices": _notices(config, lifetime.totals, everything["agents"]["totals"], static),
    }
    return page, [*lifetime.notes, *static.notes, *hosts.notes]


def _from_ledger(db: Connection, spans: list[Range]) -> list[Row]:
    agents, views = Agents(db, spans), []
    for span in spans:
        turns = read_turn_board(db, span.since)
        views.append(
            {"label": span.label, "agents": agents.view(span), "turns": tables.top(turns.rows, turns.totals)}
        )
    return views


def _first_shown(spans: list[Range], views: list[Row], oldest: int) -> int:
    """The usual range, unless a shorter one holds everything or it holds nothing."""
    whole = next(at for at, span in enumerate(spans) if span.since <= max(oldest, 0))
    return min(whole, _USUAL_RANGE) if _has_activity(views[_USUAL_RANGE]) else len(views) - 1


def _has_activity(view: Row) -> bool:
    lists = (view["agents"]["members"], view["surfaces"]["runtime"], view["hosts"]["models"], view["turns"])
    return any(each["rows"] for each in lists)


def _notices(config: Config, lifetime: Row, shown: Row, static: Report) -> list[str]:
    found = []
    if not config.telemetry.enabled:
        found.append("Telemetry is off, so nothing new is recorded.")
    runs, calls = (max(lifetime[key] - shown[key], 0) for key in ("runs", "model_calls"))
    if runs or calls:
        found.append(
            "Not shown, because they were pruned or imported as totals: "
            f"{runs:,} of the runs and {calls:,} of the model calls that agenthood status counts."
        )
    if static.extra["problems"]:
        found.append("Some commands, skills or subagents could not be read; agenthood footprint names them.")
    return found
