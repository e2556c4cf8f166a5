"""`agenthood telemetry`"""

from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.export import FormatOption, OutOption, export, format_of
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.errors import AgenthoodError
from agenthood.reports.report import Report, Row
from agenthood.reports.telemetry import report as telemetry
from agenthood.store.figures import TOOL_KEYS
from agenthood.store.ledger.opening import open_ledger

app = typer.Typer(
    help="What MCP servers, tools and hooks cost.\n\nExample: agenthood telemetry leaderboard --since 7d",
    no_args_is_help=True,
)

Connector = Annotated[str | None, typer.Option(metavar="NAME", help="Only this server.")]
Scope = Annotated[
    str | None, typer.Option("--scope", metavar="SCOPE", help=f"Only one of: {', '.join(telemetry.SCOPES)}.")
]

_SERVER = Column("SERVER", "server", output.text)
_FIGURES = (
    Column("TOOL CALLS", "calls"),
    Column("FAILED", "errors"),
    Column("P50", "p50_ms", output.milliseconds, optional=True),
    Column("P95", "p95_ms", output.milliseconds),
    Column("TOKENS IN", "input_tokens"),
    Column("TOKENS OUT", "output_tokens"),
    Column("DEFINITIONS", "definition_tokens", optional=True),
)
_COVERAGE = (
    Column("TOOL", "name", output.text),
    _SERVER,
    Column("TOOL CALLS", "calls"),
    Column("MEASURED", "measured"),
    Column("COVERAGE", "coverage", output.percent),
    Column("STATUS", "status", output.text),
)


def show_board(report: Report, by: str, title: str = "") -> None:
    """A board's table, with a total for each view of the calls."""
    views = report.extra["views"]
    beside = {"tool": [_SERVER], "consumer": [Column("SOURCE", "consumer_source", output.text)]}
    names = Column("SERVER" if by == "mcp" else by.upper(), "name", output.text), *beside.get(by, [])
    priced = any(view["cost_usd"] is not None for view in views)
    share = [Column("COST SHARE", "cost_usd", output.dollars)] * priced
    columns = (*names, *[output.SEEN_BY] * (len(views) > 1), *_FIGURES, *share, output.ACCURACY)
    output.print_table(columns, report.rows, [{"name": "TOTAL", **view} for view in views], title)


def _board(options: Options, by: str, connector: str | None, scope: str | None) -> None:
    settings, wanted = config.load_checked(), telemetry.select(options.query, connector, scope)
    by = by.lower() if by.lower() in ("mcp", "surface", *TOOL_KEYS) else by
    if by == "surface":
        from agenthood.cli.views.telemetry import show_surfaces

        return show_surfaces(settings, wanted, options)
    found = telemetry.leaderboard(settings.home, by, wanted).ranked(options.sort, options.limit)
    if options.as_json:
        output.print_json(found.document())
    elif found.rows:
        show_board(found, by)
    return output.say(*found.notes)


@app.command(cls=QuickCommand)
@with_options()
def report(
    options: Options,
    by: Annotated[
        str,
        typer.Option(metavar="KEY", help="tool, session, project, member, consumer, day or a label's name."),
    ] = "tool",
    connector: Connector = None,
    scope: Scope = None,
) -> None:
    """Calls, errors, latency, tokens in and out, and the size of definitions.

    Example: agenthood telemetry report --by consumer --since 7d
    """
    _board(options, by, connector, scope)


@app.command(cls=QuickCommand)
@with_options()
def leaderboard(
    options: Options,
    by: Annotated[str, typer.Option(metavar="KEY", help="What to rank: mcp, tool or surface.")] = "mcp",
    connector: Connector = None,
    scope: Scope = None,
) -> None:
    """Servers, tools or surfaces, ranked by their share of the cost, or else by tokens.

    Example: agenthood telemetry leaderboard --by tool --connector github
    """
    _board(options, by, connector, scope)


@app.command()
@with_options(since="1h")
def coverage(
    options: Options,
    minimum: Annotated[
        float, typer.Option("--min", metavar="SHARE", help="What each tool must reach, from 0 to 1.")
    ] = 0.95,
    connector: Connector = None,
    scope: Scope = None,
) -> None:
    """Exit 1 unless every tool has enough of its calls measured.

    Example: agenthood telemetry coverage --since 1h --min 0.95
    """
    from agenthood.reports.telemetry.coverage import coverage as judge

    if not 0 <= minimum <= 1:
        raise AgenthoodError(f"--min is {minimum:g}; use a share from 0 to 1, such as 0.95")
    found = judge(config.load_checked().home, telemetry.select(options.query, connector, scope), minimum)
    views = [output.SEEN_BY] * (len({row["seen_by"] for row in found.rows}) > 1)
    columns = (*_COVERAGE[:2], *views, *_COVERAGE[2:])
    output.show(found.ranked(options.sort, options.limit), columns, options.as_json)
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
@with_options(without=("sort", "limit"))
def export_rows(
    options: Options,
    chosen: FormatOption = None,
    out: OutOption = None,
    connector: Connector = None,
    scope: Scope = None,
) -> None:
    """One row per model call, tool call, tool definition and hook dispatch, as CSV or JSON.

    Example: agenthood telemetry export --format csv --out calls.csv --since 7d
    """
    chosen = format_of(chosen, options.as_json)
    home, wanted = config.load_checked().home, telemetry.select(options.query, connector, scope)
    with open_ledger(home) as db:
        rows = telemetry.export(db, wanted)
        if not export(telemetry.EXPORT_FIELDS, rows, chosen, out):
            output.say(telemetry.explain_empty(db, home, wanted))
