"""`agenthood telemetry`"""

from typing import Annotated, Literal

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.export import Format, FormatOption, OutOption, export
from agenthood.cli.output import Column, JsonFlag
from agenthood.errors import AgenthoodError
from agenthood.reports import telemetry
from agenthood.reports.report import Row, ago
from agenthood.store.ingest import open_ledger

app = typer.Typer(
    help="What MCP servers, tools and hooks cost.\n\nExample: agenthood telemetry leaderboard --since 7d",
    no_args_is_help=True,
)

Since = Annotated[str | None, typer.Option(metavar="TIME", help="Only the last 30m, 12h, 7d and so on.")]
Connector = Annotated[str | None, typer.Option(metavar="NAME", help="Only this server.")]
Scope = Annotated[
    str | None, typer.Option("--scope", metavar="SCOPE", help=f"Only one of: {', '.join(telemetry.SCOPES)}.")
]

_SERVER = Column("SERVER", "server", output.text)
_FIGURES = (
    Column("CALLS", "calls"),
    Column("ERRORS", "errors"),
    Column("P50", "p50_ms", output.milliseconds),
    Column("P95", "p95_ms", output.milliseconds),
    Column("IN", "input_tokens"),
    Column("OUT", "output_tokens"),
    Column("DEFS", "definition_tokens"),
    Column("COUNT", "confidence", output.confidence),
)
_COVERAGE = (
    Column("TOOL", "name", output.text),
    _SERVER,
    Column("CALLS", "calls"),
    Column("MEASURED", "measured"),
    Column("COVERAGE", "coverage", output.percent),
    Column("STATUS", "status", str),
)


def columns(by: str) -> tuple[Column, ...]:
    beside = {"tool": [_SERVER], "consumer": [Column("SOURCE", "consumer_source", output.text)]}
    heading = "SERVER" if by == "mcp" else by.upper()
    return (Column(heading, "name", output.text), *beside.get(by, []), *_FIGURES)


@app.command()
def report(
    by: Annotated[
        Literal["tool", "session", "project", "member", "consumer"],
        typer.Option(case_sensitive=False, help="One row for each."),
    ] = "tool",
    since: Since = None,
    connector: Connector = None,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Calls, errors, latency, tokens in and out, and definition overhead.

    Example: agenthood telemetry report --by consumer --since 7d
    """
    home = config.load_checked().home
    output.show(telemetry.leaderboard(home, by, ago(since), connector, scope), columns(by), as_json)


@app.command()
def leaderboard(
    by: Annotated[
        Literal["mcp", "tool", "surface"], typer.Option(case_sensitive=False, help="What to rank.")
    ] = "mcp",
    since: Since = None,
    connector: Connector = None,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Servers, tools or surfaces, ranked by tokens.

    Example: agenthood telemetry leaderboard --by tool --connector github
    """
    settings = config.load_checked()
    if by == "surface":
        from agenthood.cli.surfaces import show_board

        show_board(settings, ago(since), connector, scope, as_json)
    else:
        board = telemetry.leaderboard(settings.home, by, ago(since), connector, scope)
        output.show(board, columns(by), as_json)


@app.command()
def coverage(
    since: Annotated[str, typer.Option(metavar="TIME", help="Judge the calls of this long ago.")] = "1h",
    minimum: Annotated[
        float, typer.Option("--min", metavar="SHARE", help="What each tool must reach, from 0 to 1.")
    ] = 0.95,
    connector: Connector = None,
    scope: Scope = None,
    as_json: JsonFlag = False,
) -> None:
    """Exit 1 unless every tool has enough of its calls measured.

    Example: agenthood telemetry coverage --since 1h --min 0.95
    """
    from agenthood.reports.coverage import coverage as judge

    if not 0 <= minimum <= 1:
        raise AgenthoodError(f"--min is {minimum:g}; use a share from 0 to 1, such as 0.95")
    found = judge(config.load_checked().home, ago(since), minimum, connector, scope)
    output.show(found, _COVERAGE, as_json)
    output.say(_verdict(found.totals, since))
    if not found.totals["passed"]:
        raise typer.Exit(1)


def _verdict(totals: Row, since: str) -> str:
    share = output.percent(totals["minimum"])
    if failing := totals["failing"]:
        return f"failed: {'1 tool has' if failing == 1 else f'{failing:,} tools have'} under {share} measured"
    if totals["lapses"]:
        return (
            f"failed: measuring broke off in the last {since}, so calls may be missing; see agenthood doctor"
        )
    if not totals["calls"]:
        return f"failed: there are no calls to judge in the last {since}"
    return f"passed: every tool that was called has at least {share} of its calls measured"


@app.command("export")
def export_rows(
    chosen: FormatOption = None,
    out: OutOption = None,
    since: Since = None,
    connector: Connector = None,
    scope: Scope = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """One row per call, tool definition and hook dispatch, as CSV or JSON.

    Example: agenthood telemetry export --format csv --out calls.csv --since 7d
    """
    if as_json and chosen is Format.csv:
        raise AgenthoodError("--json and --format csv contradict each other; give one of them")
    home, start, wanted = config.load_checked().home, ago(since), telemetry.filter_of(connector, scope)
    with open_ledger(home) as db:
        rows = telemetry.calls(db, start, wanted)
        if not export(telemetry.EXPORT_FIELDS, rows, Format.json if as_json else chosen, out):
            output.say(telemetry.explain_empty(db, home, wanted))
