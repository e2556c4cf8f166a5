"""The three boards side by side. They see the same work from three places, so they are never added up."""

from agenthood.reports.report import Report
from agenthood.reports.stores.logs import Logs
from agenthood.reports.telemetry import report as telemetry
from agenthood.reports.turns import turn_board
from agenthood.reports.usage import report as usage


def boards(
    logs: Logs, connector: str | None, scope: str | None, sort: str | None, limit: int | None
) -> dict[str, Report]:
    """The boards, by name."""
    home, query = logs.config.home, logs.query
    return {
        "mcp": telemetry.leaderboard(home, "mcp", telemetry.select(query, connector, scope)).ranked(
            sort, limit
        ),
        "host_usage": usage.leaderboard(logs, "platform", sort, limit),
        "host_turns": turn_board(home, query).ranked(sort, limit),
    }


def combined(found: dict[str, Report]) -> Report:
    """Each row names its board, and each board has totals of its own."""
    return Report(
        [{**row, "board": name} for name, board in found.items() for row in board.rows],
        {name: board.totals for name, board in found.items()},
        notes=[note for board in found.values() for note in board.notes],
    )
