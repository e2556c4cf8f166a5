"""`agenthood leaderboard`"""

from agenthood import config
from agenthood.cli import output
from agenthood.cli.commands import telemetry
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.cli.progress import reading_logs
from agenthood.cli.views.usage import board_columns
from agenthood.reports import leaderboard as boards
from agenthood.reports.stores.logs import open_logs

CLASS = QuickCommand
_TURNS = (
    Column("PLATFORM", "name", output.text),
    Column("MODEL", "model", output.text),
    Column("MODEL CALLS", "calls"),
    Column("INPUT", "input_tokens"),
    Column("CACHE READ", "cache_read_tokens"),
    Column("OUTPUT", "output_tokens"),
    Column("TOKENS", "total_tokens"),
)
_TABLES = {
    "mcp": ("MCP servers: tool calls that agenthood measured", ()),
    "host_usage": ("Host usage: whole conversations, from the hosts' logs", board_columns("platform")),
    "host_turns": ("Host-native turns: usage that a host reported to a hook", _TURNS),
}


@with_options()
def command(options: Options, connector: telemetry.Connector = None, scope: telemetry.Scope = None) -> None:
    """MCP servers, host usage and host-native turns, side by side and never added up.

    Example: agenthood leaderboard --since 7d
    """
    with open_logs(config.load_checked(), options.query, reading_logs) as logs:
        found = boards.boards(logs, connector, scope, options.sort, options.limit)
    everything = boards.combined(found)
    if options.as_json:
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
