"""The three boards side by side. They see the same work from three places, so they are never added up."""

from agenthood.reports import telemetry, usage
from agenthood.reports.report import Report
from agenthood.reports.turns import turn_board
from agenthood.reports.usage_logs import Logs
from agenthood.store.query import Query


def boards(logs: Logs, connector: str | None = None, scope: str | None = None) -> dict[str, Report]:
    """The boards, by name."""
    home, query = logs.config.home, Query(logs.selection.since, logs.selection.until)
    return {
        "mcp": telemetry.leaderboard(home, "mcp", telemetry.select(query, connector, scope)),
        "host_usage": usage.leaderboard(logs),
        "host_turns": turn_board(home, query),
    }


def combined(found: dict[str, Report]) -> Report:
    """Each row names its board, and each board has totals of its own."""
    return Report(
        [{**row, "board": name} for name, board in found.items() for row in board.rows],
        {name: board.totals for name, board in found.items()},
        notes=[note for board in found.values() for note in board.notes],
    )
