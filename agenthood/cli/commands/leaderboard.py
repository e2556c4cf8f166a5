"""`agenthood leaderboard`"""

from agenthood import config
from agenthood.cli import output
from agenthood.cli.commands import telemetry
from agenthood.cli.commands.usage import Since, board_columns
from agenthood.cli.output import Column, JsonFlag
from agenthood.cli.progress import reading_logs
from agenthood.reports import boards, periods, usage

_TURNS = (
    Column("PLATFORM", "name", output.text),
    Column("MODEL", "model", output.text),
    Column("TURNS", "calls"),
    Column("INPUT", "input_tokens"),
    Column("CACHE R", "cache_read_tokens"),
    Column("OUTPUT", "output_tokens"),
    Column("TOTAL", "total_tokens"),
)
_TABLES = {
    "mcp": ("MCP servers: tool calls that agenthood measured", ()),
    "host_usage": ("Host usage: whole conversations, from the hosts' logs", board_columns("platform")),
    "host_turns": ("Host-native turns: usage that a host reported to a hook", _TURNS),
}


def command(
    since: Since = None,
    connector: telemetry.Connector = None,
    scope: telemetry.Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """MCP servers, host usage and host-native turns, side by side and never added up.

    Example: agenthood leaderboard --since 7d
    """
    selection = usage.Selection(*periods.period(since, None, None))
    with usage.open_logs(config.load_checked(), selection, reading_logs) as logs:
        found = boards.boards(logs, connector, scope)
    everything = boards.combined(found)
    if as_json:
        output.print_json(everything.document())
    else:
        for name, board in found.items():
            title, columns = _TABLES[name]
            if board.rows and name == "mcp":
                telemetry.show_board(board, "mcp", title)
            elif board.rows:
                output.print_table(columns, board.rows, [{"name": "TOTAL", **board.totals}], title)
            else:
                print(f"{title}\n(none)")
            print()
        print("The boards overlap, so they have no common total.")
    output.say(*everything.notes)
