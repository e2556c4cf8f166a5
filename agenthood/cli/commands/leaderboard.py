"""`agenthood leaderboard`"""

from collections.abc import Callable
from functools import partial

from agenthood.cli import output
from agenthood.cli.commands.telemetry import Scope
from agenthood.cli.options import TABLE, Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.cli.views.telemetry import print_tools
from agenthood.cli.views.usage import print_leaderboard
from agenthood.reports.leaderboard import boards, combined
from agenthood.reports.report import Report
from agenthood.reports.telemetry.report import select

CLASS = QuickCommand
_TURNS = (
    Column("MODEL", "model", output.text),
    Column("MODEL CALLS", "calls"),
    Column("INPUT", "input_tokens"),
    Column("CACHE READ", "cache_read_tokens"),
    Column("OUTPUT", "output_tokens"),
    Column("TOKENS", "total_tokens"),
)
_VIEWS: dict[str, tuple[str, Callable[..., None]]] = {
    "mcp": ("MCP servers: tool calls that agenthood measured", print_tools),
    "host_usage": ("Host usage: whole conversations, from the hosts' logs", print_leaderboard),
    "host_turns": (
        "Host-native turns: usage that a host reported to a hook",
        partial(output.print_report, columns=_TURNS),
    ),
}


@with_options("by", *TABLE)
def command(options: Options, scope: Scope = None) -> None:
    """MCP servers, host usage and host-native turns, side by side and never added up.

    Example: agenthood leaderboard --since 7d
    """
    found = boards(options.stores, select(options.query, scope), options.by, options.sort, options.limit)

    def view(_: Report) -> None:
        for name, (title, print_board) in _VIEWS.items():
            print_board(found[name], title=title)
            print("" if found[name].rows else f"{title}\n(none)\n")
        print("The boards overlap, so they have no common total.")

    options.show(combined(found), view, rank=False)
