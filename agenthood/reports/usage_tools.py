"""Dollars per tool. docs/tool-cost.md has the method."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from agenthood.hosts.registry import WITH_TOOLS
from agenthood.model import NANO, Confidence, weakest
from agenthood.reports import usage
from agenthood.reports.report import Report, Row, counted
from agenthood.reports.usage_logs import Logs
from agenthood.reports.usage_shares import Session, Shares
from agenthood.store.database import transaction
from agenthood.store.figures import Sums
from agenthood.store.usage_query import Subtotal

REST = "(rest)"


def report(logs: Logs) -> Report:
    """Tools, the dearest first, and then the rest of the bill, so that the rows' costs add up to it."""
    others = sorted({origin.platform for origin in logs.origins.values()} - {*WITH_TOOLS})
    logs.read_conversations()
    platforms = tuple(each for each in logs.platforms if each in WITH_TOOLS)
    logs = logs.asking(replace(logs.query, where={**logs.query.where, "platform": platforms}))
    with transaction(logs.index.db, write=False):
        parts, shares = logs.subtotals(), Shares(logs)

    bill = Sums.of(part.sums for part in parts)
    split = _split(bill, shares.sessions.total())
    rows = _dearest_first(
        {"name": name or usage.UNKNOWN, "server": server or None, **_figures(fields, bill)}
        for (server, name), fields in shares.tools.items()
    )
    if parts:
        rest = _figures(Counter(cost=bill.cost - shares.sessions.total()), bill)
        rest.update(cost_usd=split["rest_cost_usd"], cost_complete=not bill.unpriced)
        rows.append({"name": REST, "server": None, **rest})
    totals = {**_figures(_added(shares.tools.values()), bill), **split, "share": 1.0 if bill.cost else None}

    notes = usage.notes(logs, parts)
    if others:
        notes.append(f"left out {', '.join(others)}: tools are read from {' and '.join(WITH_TOOLS)} only")
    if unseen := bill.calls - shares.turns:
        notes.append(f"{REST} has all of {counted(unseen, 'request')} whose conversation is not in the logs")
    return Report(
        rows, totals, {"servers": _servers(shares, bill), "sessions": _sessions(shares, parts)}, notes
    )


def _servers(shares: Shares, bill: Sums) -> list[Row]:
    servers = defaultdict(list)
    for (server, _), fields in shares.tools.items():
        if server:
            servers[server].append(fields)
    return _dearest_first({"name": name, **_figures(_added(tools), bill)} for name, tools in servers.items())


def _sessions(shares: Shares, parts: list[Subtotal]) -> list[Row]:
    bills: defaultdict[Session, list[Sums]] = defaultdict(list)
    for origin, _, _, part in parts:
        bills[origin.platform, origin.session].append(part)
    return [
        {"name": name, "platform": platform, **_split(Sums.of(sums), shares.sessions[platform, name])}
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


def _figures(fields: Counter[str], bill: Sums) -> Row:
    known = fields["priced"] or not fields["unpriced"]
    return {
        "calls": fields["calls"],
        "errors": fields["errors"],
        "input_tokens": fields["input"],
        "output_tokens": fields["output"],
        "total_tokens": fields["input"] + fields["output"],
        "carried_tokens": fields["carried"],
        "cost_usd": fields["cost"] / NANO if known else None,
        "cost_complete": not fields["unpriced"],
        "share": fields["cost"] / bill.cost if known and bill.cost else None,
        "confidence": weakest(level for level in Confidence if fields[level]),
    }


def _added(tools: Iterable[Counter[str]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for fields in tools:
        total.update(fields)
    return total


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
