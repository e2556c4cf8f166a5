"""`agenthood telemetry`"""

from typing import Annotated

import typer

from agenthood.cli import output
from agenthood.cli.export import FormatOption, OutOption, export
from agenthood.cli.options import TABLE, Options, QuickCommand, with_options
from agenthood.cli.views.telemetry import print_coverage, print_surfaces, print_tools
from agenthood.errors import AgenthoodError
from agenthood.reports.report import Row
from agenthood.reports.telemetry.coverage import coverage
from agenthood.reports.telemetry.report import EXPORT_FIELDS, SCOPES, exported, select, telemetry, why_empty

app = typer.Typer(
    help="What MCP servers, tools and hooks cost.\n\nExample: agenthood telemetry leaderboard --since 7d",
    no_args_is_help=True,
)

Scope = Annotated[
    str | None, typer.Option("--scope", metavar="SCOPE", help=f"Only one of: {', '.join(SCOPES)}.")
]


@app.command(cls=QuickCommand)
@with_options("by", *TABLE)
def report(options: Options, scope: Scope = None) -> None:
    """Calls, errors, latency, tokens in and out, and the size of definitions.

    --by takes tool, server, session, project, member, consumer, day or a label's name.

    Example: agenthood telemetry report --by consumer --by tool --since 7d
    """
    _show(options, scope, "tool")


@app.command(cls=QuickCommand)
@with_options("by", *TABLE)
def leaderboard(options: Options, scope: Scope = None) -> None:
    """Servers, tools or surfaces, ranked by their share of the cost, or else by tokens.

    --by takes server, tool or surface, and the keys of `telemetry report`.

    Example: agenthood telemetry leaderboard --by tool --server github
    """
    _show(options, scope, "server")


def _show(options: Options, scope: str | None, usual: str) -> None:
    ledger, wanted = options.stores.ledger, select(options.query, scope)
    if "surface" in (keys := {key.lower() for key in options.by}):
        if len(keys) > 1:
            raise AgenthoodError(
                "--by surface takes no other key; cross --by tool, with --scope hook for hooks"
            )
        from agenthood.reports.telemetry.surfaces import surfaces  # slow to import

        options.show(surfaces(ledger, wanted), print_surfaces)
    else:
        options.show(telemetry(ledger, wanted, options.by or [usual]), print_tools)


@app.command("coverage")
@with_options(*TABLE, since="1h", for_by="telemetry report")
def check_coverage(
    options: Options,
    minimum: Annotated[
        float, typer.Option("--min", metavar="SHARE", help="What each tool must reach, from 0 to 1.")
    ] = 0.95,
    scope: Scope = None,
) -> None:
    """Exit 1 unless every tool has enough of its calls measured.

    Example: agenthood telemetry coverage --since 1h --min 0.95
    """
    if not 0 <= minimum <= 1:
        raise AgenthoodError(f"--min is {minimum:g}; use a share from 0 to 1, such as 0.95")
    found = coverage(options.stores.ledger, select(options.query, scope), minimum)
    options.show(found, print_coverage)
    output.say(_verdict(found.totals))
    if not found.totals["passed"]:
        raise typer.Exit(1)


def _verdict(totals: Row) -> str:
    share = output.percent(totals["minimum"])
    if failing := totals["failing"]:
        return f"failed: {'1 tool has' if failing == 1 else f'{failing:,} tools have'} under {share} measured"
    if totals["lapses"]:
        return "failed: measuring broke off in this period, so calls may be missing; see agenthood doctor"
    if not totals["calls"]:
        return "failed: there are no calls to judge in this period"
    return f"passed: every tool that was called has at least {share} of its calls measured"


@app.command("export")
@with_options("filters", "formats")
def export_rows(
    options: Options, chosen: FormatOption = None, out: OutOption = None, scope: Scope = None
) -> None:
    """One row per model call, tool call, tool definition and hook dispatch, as CSV or JSON.

    Example: agenthood telemetry export --format csv --out calls.csv --since 7d
    """
    ledger, wanted = options.stores.ledger, select(options.query, scope)
    if not export(EXPORT_FIELDS, exported(ledger, wanted), options.format, chosen, out):
        output.say(why_empty(ledger, wanted))
