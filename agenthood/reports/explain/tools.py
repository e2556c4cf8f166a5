"""Dollars per tool, from the same replay as `explain`. docs/explain.md has the method."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from agenthood.conversation.profile import Figures
from agenthood.hosts.registry import WITH_TOOLS
from agenthood.records import NANO, Confidence
from agenthood.reports import explain_replay
from agenthood.reports.report import Report, Row, counted, listed
from agenthood.reports.stores.logs import Logs
from agenthood.reports.usage import report as usage
from agenthood.store.database import transaction
from agenthood.store.figures import Sums
from agenthood.store.log_index.query import Subtotal

REST = "(rest)"

Session = tuple[str, str]  # platform and id


def report(logs: Logs) -> Report:
    """Tools, the dearest first, and then the rest of the bill, so that the rows' costs add up to it."""
    others = sorted({origin.platform for origin in logs.origins.values()} - {*WITH_TOOLS})
    logs.read_conversations()
    platforms = tuple(each for each in logs.platforms if each in WITH_TOOLS)
    logs = logs.asking(replace(logs.query, where={**logs.query.where, "platform": platforms}))
    tools, sessions, replayed = defaultdict[tuple[str, str], Figures](Figures), Counter[Session](), 0
    with transaction(logs.db, write=False):
        parts = logs.subtotals()
        for session, requests, found in explain_replay.summaries(logs, _tools_of):
            replayed += requests
            for tool, figures in found.items():
                tools[tool].add(figures)
                sessions[session] += int(figures.cost)

    bill = Sums.of(part.sums for part in parts)
    split = _split(bill, sessions.total())
    rows = _dearest_first(
        {"name": name or usage.UNKNOWN, "server": server or None, **_figures([each], bill)}
        for (server, name), each in tools.items()
    )
    if parts:
        rest = _figures([Figures(bill.cost - sessions.total())], bill)
        rest.update(cost_usd=split["rest_cost_usd"], cost_complete=not bill.unpriced, confidence=None)
        rows.append({"name": REST, "server": None, **rest})
    totals = {**_figures(tools.values(), bill), **split, "share": 1.0 if bill.cost else None}

    notes = usage.notes(logs, parts)
    if others:
        notes.append(f"left out {listed(others)}: tools are read from {listed([*WITH_TOOLS])} only")
    if unseen := bill.calls - replayed:
        notes.append(f"{REST} has all of {counted(unseen, 'request')} whose conversation is not in the logs")
    servers = defaultdict(list)
    for (server, _), each in tools.items():
        servers[server].append(each)
    by_server = _dearest_first(
        {"name": name, **_figures(each, bill)} for name, each in servers.items() if name
    )
    return Report(rows, totals, {"servers": by_server, "sessions": _sessions(sessions, parts)}, notes)


def _tools_of(paid: explain_replay.Paid) -> tuple[Session, int, dict[tuple[str, str], Figures]]:
    replay, tools = paid.replay(savings=False), {}
    for (cause, name, server), figures in replay.causes.items():
        if cause == "tool" and (figures.calls or figures.carried):
            figures.cost = int(figures.cost + 1e-3)  # downwards, so that no rest is negative
            tools[server, name] = figures
    return (paid.origin.platform, paid.origin.session), replay.requests, tools


def _sessions(tools: Counter[Session], parts: list[Subtotal]) -> list[Row]:
    bills: defaultdict[Session, list[Sums]] = defaultdict(list)
    for origin, _, _, part in parts:
        bills[origin.platform, origin.session].append(part)
    return [
        {"name": name, "platform": platform, **_split(Sums.of(sums), tools[platform, name])}
        for (platform, name), sums in sorted(bills.items())
    ]


def _split(bill: Sums, tools: int) -> Row:
    known = bill.calls > bill.unpriced
    return {
        "cost_usd": bill.cost / NANO if known else None,
        "tools_cost_usd": tools / NANO if known else None,
        "rest_cost_usd": (bill.cost - tools) / NANO if known else None,
        "unpriced_calls": bill.unpriced,
        "cost_complete": not bill.unpriced,
    }


def _figures(tools: Iterable[Figures], bill: Sums) -> Row:
    total = Figures()
    for each in tools:
        total.add(each)
    known = total.cost or not total.unpriced
    return {
        "calls": total.calls,
        "errors": total.errors,
        "input_tokens": total.argument_tokens,
        "output_tokens": total.result_tokens,
        "total_tokens": total.argument_tokens + total.result_tokens,
        "carried_tokens": total.carried,
        "cost_usd": total.cost / NANO if known else None,
        "cost_complete": not total.unpriced,
        "share": total.cost / bill.cost if known and bill.cost else None,
        "confidence": Confidence.CALIBRATED if total.calls or total.carried else None,
    }


def _dearest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(
        rows,
        key=lambda row: (
            -(row["cost_usd"] or 0),
            -row["carried_tokens"],
            row["name"],
            str(row.get("server")),
        ),
    )
