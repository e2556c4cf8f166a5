"""Coding agents' usage, from their own logs."""

from collections import defaultdict
from dataclasses import replace

from agenthood.model import NANO
from agenthood.reports import usage, usage_tools
from agenthood.reports.dashboard.tables import top
from agenthood.reports.dashboard.timeline import Point, Range, stack
from agenthood.reports.report import Row
from agenthood.reports.usage_logs import Logs
from agenthood.store.figures import Sums


class Hosts:
    def __init__(self, logs: Logs, with_tools: bool) -> None:
        self._logs, self._with_tools = logs, with_tools
        self._parts = logs.subtotals(in_time=True)
        self._points = [
            Point(ts, label.platform, part.cost / NANO, part.total_tokens, part.unpriced, part.partial)
            for label, ts, _, part in self._parts
        ]
        self.first = min((point.ts for point in self._points if point.ts > 0), default=None)
        self.notes = usage.notes(logs, self._parts)

    def view(self, span: Range) -> Row:
        return {
            "spend": stack(self._points, span),
            "models": self._models(span),
            "tools": self._tools(span) if self._with_tools else None,
        }

    def _models(self, span: Range) -> Row:
        groups: defaultdict[tuple[str, str], list[Sums]] = defaultdict(list)
        for label, ts, _, part in self._parts:
            if ts >= span.since:
                groups[label.platform, label.model or usage.UNKNOWN].append(part)
        sums = {key: Sums.of(parts) for key, parts in groups.items()}
        rows: list[Row] = [
            {"name": name, "model": model, **usage.figures(each)} for (name, model), each in sums.items()
        ]
        rows.sort(key=lambda row: -row["total_tokens"])
        return top(rows, usage.figures(Sums.of(sums.values())))

    def _tools(self, span: Range) -> Row:
        """Slow the first time, since it tokenizes the conversations."""
        logs = self._logs.asking(replace(self._logs.query, since=span.since))
        return top([row for row in usage_tools.report(logs).rows if row["name"] != usage_tools.REST])
