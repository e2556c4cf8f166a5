"""The release gate: every tool, on its own, must have enough of its calls measured."""

from collections import defaultdict

from agenthood.formats.mcp import INSTRUCTIONS
from agenthood.reports.report import Report, Row
from agenthood.reports.telemetry import explain_empty, filter_of
from agenthood.store import rollups
from agenthood.store.ingest import open_ledger
from agenthood.store.rollups import Summary

_ORDER = ("under minimum", "ok", "never called")
_NOT_TOOLS = (INSTRUCTIONS, "*")  # imported definitions are one row for a whole server


def coverage(
    home: str, since: int, minimum: float, connector: str | None = None, scope: str | None = None
) -> Report:
    """`totals["passed"]` is the verdict. No calls at all is no pass."""
    wanted = filter_of(connector, scope)
    counted = "hook" if wanted.scope == "hook" else "call"
    tools: defaultdict[tuple[str, str], Summary] = defaultdict(Summary)
    active = set()
    with open_ledger(home) as db:
        for key, summary in rollups.summarize(db, "tool", since).items():
            if key.scope in (counted, "tool_defs") and wanted.keeps(key):
                active.add(key.server)
                if key.scope == counted:
                    tools[key.server, key.name].add(summary)
        # A long session listed its tools before `since`, and they are still registered.
        registered = {tool for tool in rollups.defined_tools(db) if tool[0] in active}
        query = "SELECT total(count) FROM faults WHERE place = 'mcp' AND ts >= ?"
        lapses = int(db.execute(query, [since]).fetchone()[0])  # calls may have gone by with no row at all
        notes = [] if tools else [explain_empty(db, home, wanted)]

    listed = tools.keys() | {tool for tool in registered if tool[1] not in _NOT_TOOLS}
    rows = [_row(*tool, tools[tool], minimum) for tool in listed]
    rows.sort(key=lambda row: (_ORDER.index(row["status"]), row["server"], row["name"]))
    calls, measured = (sum(row[field] for row in rows) for field in ("calls", "measured"))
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


def _row(server: str, name: str, summary: Summary, minimum: float) -> Row:
    share = summary.measured / summary.calls if summary.calls else None
    return {
        "name": name,
        "server": server,
        "calls": summary.calls,
        "measured": summary.measured,
        "coverage": share,
        "status": "never called" if share is None else "ok" if share >= minimum else "under minimum",
    }
