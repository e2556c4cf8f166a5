"""`agenthood usage`"""

from contextlib import AbstractContextManager
from typing import Annotated, Literal

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.export import Format, FormatOption, OutOption, export
from agenthood.cli.output import Column, JsonFlag
from agenthood.cli.progress import reading_logs
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import WITH_LOGS, host_named
from agenthood.reports import periods, usage
from agenthood.reports.report import Report, Row
from agenthood.reports.usage_logs import Logs

app = typer.Typer(
    help="What whole conversations cost, from coding agents' own logs.\n\n"
    "Example: agenthood usage report --by day --since 7d",
    no_args_is_help=True,
)

By = Literal["platform", "project", "session", "model", "day", "month", "subagent", "tool"]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="From 2026-03-09, 2026-03, today, or an age such as 7d.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to and including this day or month.")]
Platforms = Annotated[
    list[str] | None, typer.Option("--platform", metavar="NAME", help=f"Only these: {', '.join(WITH_LOGS)}.")
]
Zone = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="Cut days here, not in the local zone.")
]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only this project.")]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only sessions whose id starts so.")]


def _output_tokens(row: Row) -> str:
    return output.number(row["output_tokens"]) + "+" * bool(row["partial_calls"])


def _short_id(name: str) -> str:
    """Enough of a long id to tell it from others, and to give to `--session`."""
    return name[:13] if len(name) > 20 else name


def _share_cost(row: Row) -> str:
    return output.cost({**row, "unpriced_calls": not row["cost_complete"]})


_BUCKETS = (
    Column("CALLS", "calls"),
    Column("INPUT", "input_tokens"),
    Column("CACHE R", "cache_read_tokens"),
    Column("CACHE W", "cache_write_tokens"),
    Column("OUTPUT", None, _output_tokens),
    Column("TOTAL", "total_tokens"),
    Column("COST", None, output.cost),
)
_SHARES = (
    Column("CALLS", "calls"),
    Column("DIRECT", "total_tokens"),
    Column("CARRIED", "carried_tokens"),
    Column("COST", None, _share_cost),
    Column("SHARE", "share", output.percent),
    Column("COUNT", "confidence", output.confidence),
)


def board_columns(by: str) -> tuple[Column, ...]:
    return Column(by.upper(), "name", output.text), *_BUCKETS, Column("SHARE", "share", output.percent)


@app.command()
def report(
    by: Annotated[By, typer.Option(case_sensitive=False, help="One row for each.")] = "platform",
    since: Since = None,
    until: Until = None,
    platforms: Platforms = None,
    zone: Zone = None,
    project: Project = None,
    session: Session = None,
    as_json: JsonFlag = False,
) -> None:
    """Tokens in four buckets and their cost, or each tool's share of that cost.

    Example: agenthood usage report --by tool --since 30d
    """
    with _open(since, until, platforms, zone, project, session) as logs:
        if by == "tool":
            from agenthood.reports import usage_tools

            return _show_tools(usage_tools.report(logs), as_json)
        found = usage.report(logs, by)
    columns = [Column(by.upper(), "name", output.text), *_BUCKETS]
    if by in ("session", "subagent") and not as_json:
        columns.insert(1, Column("PROJECT", "project", output.text))
        for row in found.rows:
            row.update(
                name=_short_id(row["name"]), project=row["projects"][0] if len(row["projects"]) == 1 else None
            )
    return output.show(found, columns, as_json)


@app.command()
def leaderboard(
    by: Annotated[
        Literal["platform", "model", "project", "session", "subagent"],
        typer.Option(case_sensitive=False, help="What to rank."),
    ] = "platform",
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many rows.")] = None,
    since: Since = None,
    until: Until = None,
    platforms: Platforms = None,
    zone: Zone = None,
    project: Project = None,
    session: Session = None,
    as_json: JsonFlag = False,
) -> None:
    """Hosts, models, projects or sessions, ranked by their share of the tokens.

    Example: agenthood usage leaderboard --by model --since 2026-03
    """
    with _open(since, until, platforms, zone, project, session) as logs:
        board = usage.leaderboard(logs, by, limit)
    output.show(board, board_columns(by), as_json)


@app.command("export")
def export_rows(
    chosen: FormatOption = None,
    out: OutOption = None,
    since: Since = None,
    until: Until = None,
    platforms: Platforms = None,
    zone: Zone = None,
    project: Project = None,
    session: Session = None,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """One row per model request, as CSV or JSON.

    Example: agenthood usage export --out usage.csv --since 2026-03 --until 2026-03
    """
    if as_json and chosen is Format.csv:
        raise AgenthoodError("--json and --format csv contradict each other; give one of them")
    with _open(since, until, platforms, zone, project, session) as logs:
        export(usage.FIELDS, usage.turns(logs), Format.json if as_json else chosen, out)
    output.say(*logs.notes)


def _open(
    since: str | None,
    until: str | None,
    platforms: list[str] | None,
    timezone: str | None,
    project: str | None,
    session: str | None,
) -> AbstractContextManager[Logs]:
    zone = periods.zone_named(timezone)
    named = dict.fromkeys(
        host_named(name, WITH_LOGS, "--platform").value
        for names in platforms or ()
        for name in names.split(",")
    )
    selection = usage.Selection(
        *periods.period(since, until, zone), (*named,) or WITH_LOGS, zone, project, session
    )
    return usage.open_logs(config.load_checked(), selection, reading_logs)


def _show_tools(found: Report, as_json: bool) -> None:
    notes, found.notes = found.notes, []
    names = Column("TOOL", "name", output.text), Column("SERVER", "server", output.text)
    output.show(found, (*names, *_SHARES), as_json)
    if found.extra["servers"] and not as_json:
        print()
        output.print_table((Column("MCP SERVER", "name", output.text), *_SHARES), found.extra["servers"])
    output.say(*notes)
