"""The page's figures from coding agents' own logs, for one range."""

from agenthood.reports.dashboard.agents import unpriced
from agenthood.reports.dashboard.ranges import Range
from agenthood.reports.dashboard.tables import SPEND, table, timeline
from agenthood.reports.report import Row
from agenthood.reports.stores.logs import Logs
from agenthood.reports.usage import report as usage

_SPEND = (*SPEND, "partial_calls")


def view(logs: Logs, span: Range) -> Row | None:
    """Cost by day, host, project, session and model, or None if there was none."""
    logs = logs.asking(span.query)
    if not (sums := logs.sums(span.unit, "platform")):
        return None
    found = {by: usage.report(logs, by) for by in ("platform", "project", "model")}
    sessions = [{**row, "project": ", ".join(row["projects"])} for row in usage.report(logs, "session").rows]
    totals = found["platform"].totals
    return {
        "totals": {key: totals.get(key) for key in ("calls", *_SPEND)},
        "spend": timeline(sums, span, usage.UNKNOWN),
        **{by: table(report.rows, "calls", *_SPEND) for by, report in found.items()},
        "session": table(sessions, "platform", "project", "start", "calls", *_SPEND),
        "problems": unpriced(found["model"].rows),
    }
