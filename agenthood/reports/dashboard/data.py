"""Everything that the page shows: names and numbers, and no path, since the file gets passed around."""

import shlex
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from agenthood.config import Config
from agenthood.hosts.logs.scan import Progress, no_progress
from agenthood.reports import budgets, caveats
from agenthood.reports.dashboard import agents, hosts
from agenthood.reports.dashboard.explained import Explainer
from agenthood.reports.dashboard.ranges import ALL, USUAL, ranges
from agenthood.reports.dashboard.tables import table
from agenthood.reports.footprint.report import footprint
from agenthood.reports.report import NONE, Report, Row
from agenthood.reports.stores.logs import open_logs
from agenthood.reports.usage import report as usage
from agenthood.store.figures import MODEL_KEYS
from agenthood.store.ledger import query as ask
from agenthood.store.ledger import runs
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.ledger.query import Query
from agenthood.store.log_index import query as usage_query


def collect(
    config: Config, asked: Query, explain_hosts: bool = True, progress: Progress = no_progress
) -> tuple[Row, list[str]]:
    """The page's data, and notes for the terminal."""
    extensions, notes = footprint(), []
    with ExitStack() as stack:
        logs = None
        if asked.where.keys() <= set(usage_query.KEYS):  # logs have no members and no labels
            logs = stack.enter_context(open_logs(config, asked, progress))
            asked = replace(asked, where=logs.query.where)
        db = stack.enter_context(open_ledger(config.home, config.metrics_export.labels))
        ask.check_keys(db, "--where", asked.where, (*MODEL_KEYS, "platform", "session"))
        times = [*(ask.time_span(db) or ()), *(run.ts for run in runs.without_end(db, Query()))]
        if logs:
            subtotals = logs.subtotals()
            times += [ts for each in subtotals for ts in (each.first, each.last)]
            notes = usage.notes(logs, subtotals) if subtotals else []
        spans = ranges(asked, (min(times), max(times)) if times else None)
        views: list[Row] = [
            {**span.heading(), "agents": agents.view(db, span), "hosts": logs and hosts.view(logs, span)}
            for span in spans
        ]
        explainer = Explainer()
        for view, explained in zip(views, explainer.of_runs(db, config, spans), strict=True):
            view["agents"]["explained"] = explained
        if logs and explain_hosts and views[-1]["hosts"]:
            for view, explained in zip(views, explainer.of_sessions(logs, spans), strict=True):
                view["hosts"] = view["hosts"] and {**view["hosts"], "explained": explained}
        limits = sorted(budgets.rows(db, config), key=lambda row: -row["used"])
        notes = [*caveats.of_ledger(db, config, asked), *extensions.notes, *notes]

    page = {
        "zone": datetime.now(UTC).astimezone(asked.zone).tzname(),
        "options": " ".join(
            f"--where {shlex.quote(f'{key}={value or NONE}')}"
            for key in asked.where
            for value in asked.where[key]
        ),
        "ranges": views if _has_activity(views[-1]) or extensions.rows or asked != Query() else [],
        "first": next(
            (view["label"] for view in views if view["label"] == USUAL and _has_activity(view)),
            views[-1]["label"],
        ),
        "budgets": limits,
        "problems": [_over_budget(row) for row in limits if row["passed"]],
        "extensions": table(extensions.rows, "surface", "always_loaded_tokens", "total_tokens", "confidence"),
        "conversations": explainer.conversations,
        "notices": _notices(config, views[-1], extensions),
    }
    return page, notes


def _has_activity(view: Row) -> bool:
    return bool(
        view["hosts"] or any(view["agents"][key]["rows"] for key in ("members", "tools", "hooks", "turns"))
    )


def _over_budget(row: Row) -> Row:
    text = f"the {row['period']} budget is passed: ${row['cost_usd']:,.2f} of ${row['limit_usd']:,.2f}"
    return agents.problem("Budget", "All members" if row["name"] == "(all)" else row["name"], text)


def _notices(config: Config, widest: Row, extensions: Report) -> list[str]:
    found = []
    if not config.telemetry.enabled:
        found.append("Telemetry is off, so nothing new is recorded.")
    drawn = sum(sum(series["tokens"]) for series in widest["agents"]["spend"]["series"])
    if widest["label"] == ALL and drawn < widest["agents"]["totals"]["total_tokens"]:
        found.append(f'Pruned history has no dates, so it is only in the totals of "{ALL}", and in no chart.')
    if extensions.extra["problems"]:
        found.append("Some commands, skills or subagents could not be read; agenthood footprint names them.")
    return found
