"""The release gate: every tool, on its own, must have enough of its calls measured."""

from agenthood.formats.mcp import INSTRUCTIONS
from agenthood.reports.report import Report, Row
from agenthood.reports.telemetry.report import Selection, explain_empty
from agenthood.store.figures import NOTHING, TOOL_KEYS, Sums
from agenthood.store.ledger import query as ask
from agenthood.store.ledger.opening import open_ledger

_ORDER = ("under minimum", "ok", "never called")
_NOT_TOOLS = (INSTRUCTIONS, "*")  # imported definitions are one row for a whole server


def coverage(home: str, wanted: Selection, minimum: float) -> Report:
    """`totals["passed"]` is the verdict. No calls at all is no pass."""
    keys, query = ("server", "tool", "seen_by"), wanted.query
    with open_ledger(home) as db:
        ask.check_keys(db, "--where", query.where, TOOL_KEYS)
        tools = wanted.sums(db, "hook" if wanted.scope == "hook" else "call", *keys)
        active = {server for server, _, _ in (*tools, *wanted.sums(db, "tool_defs", *keys))}
        # A long session listed its tools before the period, and they are still registered.
        defined = ask.sums(db, "tool_defs", ask.Query().in_detail(), *keys)
        # After a fault in measuring, calls may have gone by with no row at all.
        lapses = ask.total(db, "fault", ask.Query(query.since, query.until).narrowed(tool="mcp")).calls
        notes = [] if tools else [explain_empty(db, home, wanted)]

    listed = tools.keys() | {tool for tool in defined if tool[0] in active and tool[1] not in _NOT_TOOLS}
    rows = [
        _row(server, name, view, tools.get((server, name, view), NOTHING), minimum)
        for server, name, view in listed
    ]
    rows.sort(key=lambda row: (_ORDER.index(row["status"]), row["server"], row["name"]))
    views = [
        Sums.of(tools[tool] for tool in tools if tool[2] == view) for view in {tool[2] for tool in tools}
    ]
    busiest = max(views, default=NOTHING)  # two views of the same calls are never added up
    calls, measured = busiest.calls, busiest.calls - busiest.unmeasured
    failing = sum(row["status"] == "under minimum" for row in rows)
    totals = {
        "calls": calls,
        "measured": measured,
        "coverage": measured / calls if calls else None,
        "minimum": minimum,
        "failing": failing,
        "never_called": sum(not row["calls"] for row in rows),
        "lapses": lapses,
        "passed": calls > 0 and not failing and not lapses,
    }
    return Report(rows, totals, notes=notes)


def _row(server: str, name: str, view: str, sums: Sums, minimum: float) -> Row:
    measured = sums.calls - sums.unmeasured
    share = measured / sums.calls if sums.calls else None
    return {
        "name": name,
        "server": server,
        "seen_by": view or None,
        "calls": sums.calls,
        "measured": measured,
        "coverage": share,
        "status": "never called" if share is None else "ok" if share >= minimum else "under minimum",
    }
