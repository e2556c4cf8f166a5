"""`agenthood usage`"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.export import Format, FormatOption, OutOption, export
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.cli.progress import reading_logs
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import WITH_LOGS
from agenthood.reports import usage
from agenthood.reports.report import Report, Row
from agenthood.reports.usage_logs import Logs, open_logs

app = typer.Typer(
    help="What whole conversations cost, from coding agents' own logs.\n\n"
    "Example: agenthood usage report --by day --since 7d",
    no_args_is_help=True,
)

_BLANKS = (usage.UNKNOWN, usage.MAIN, "standard")
Platforms = Annotated[
    list[str] | None, typer.Option("--platform", metavar="NAME", help=f"Only these: {', '.join(WITH_LOGS)}.")
]
Project = Annotated[str | None, typer.Option(metavar="NAME", help="Only this project.")]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only sessions whose id starts so.")]


def _output_tokens(row: Row) -> str:
    return output.number(row["output_tokens"]) + "+" * bool(row["partial_calls"])


def _short_id(key: str, name: str) -> str:
    """Enough of a long id to tell it from others, and to give to `--session`."""
    return name[:13] if key in ("session", "subagent") and len(name) > 20 else name


def _share_cost(row: Row) -> str:
    return output.cost({**row, "unpriced_calls": not row["cost_complete"]})


BUCKETS = (
    Column("MODEL CALLS", "calls", optional=True),
    Column("INPUT", "input_tokens", optional=True),
    Column("CACHE READ", "cache_read_tokens", optional=True),
    Column("CACHE WRITE", "cache_write_tokens", optional=True),
    Column("OUTPUT", None, _output_tokens, optional=True),
    Column("TOKENS", "total_tokens"),
    output.COST,
)
_PROJECT = Column("PROJECT", "project", output.text)
_MODEL = Column("MODEL", "model", output.text, optional=True)
# What a row shows beside its name.
_DETAILS = {
    "session": (
        Column("START", "start", output.time_of_day),
        Column("LENGTH", "duration_ms", output.milliseconds),
        Column("PLATFORM", "platform", output.text),
        _PROJECT,
        _MODEL,
    ),
    "subagent": (Column("TYPE", "subagent_type", output.text), _PROJECT, _MODEL),
    "branch": (_PROJECT,),
}
_SHARES = (
    Column("TOOL CALLS", "calls"),
    Column("DIRECT", "total_tokens"),
    Column("CARRIED", "carried_tokens"),
    Column("COST", None, _share_cost),
    Column("SHARE", "share", output.percent),
    output.ACCURACY,
)


def board_columns(by: str) -> tuple[Column, ...]:
    """The columns of a leaderboard."""
    return _named(by), *BUCKETS, Column("COST SHARE", "cost_share", output.percent)


@app.command(cls=QuickCommand)
@with_options()
def report(
    options: Options,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="platform, project, branch, session, subagent, subagent_type, model, provider, tier, hour, "
            "day, week, month or tool. Give a second for a breakdown.",
        ),
    ] = None,
    platforms: Platforms = None,
    project: Project = None,
    session: Session = None,
) -> None:
    """Tokens in four buckets and their cost, or each tool's share of that cost.

    Example: agenthood usage report --by day --by model --since 7d
    """
    keys = [*dict.fromkeys(_key(key) for given in by or ["platform"] for key in given.split(","))]
    if len(keys) > 2:
        raise AgenthoodError(f"--by has {len(keys)} keys; give one, or two for a breakdown")
    with _open(options, platforms, project, session) as logs:
        if keys == ["tool"]:
            from agenthood.reports import usage_tools

            found = usage_tools.report(logs).ranked(options.sort, options.limit)
            return _show_tools(found, options.as_json)
        found = usage.report(logs, *keys).ranked(options.sort, options.limit)
    columns = (_named(keys[0]), *map(_named_inside, keys[1:]), *_DETAILS.get(keys[0], ()), *BUCKETS)
    if not options.as_json:
        found.rows = [line for row in found.rows for line in _lines(row, *keys)]
        found.totals = {
            key: value for key, value in found.totals.items() if key not in ("start", "duration_ms")
        }
    return output.show(found, columns, options.as_json)


@app.command(cls=QuickCommand)
@with_options()
def leaderboard(
    options: Options,
    by: Annotated[
        str, typer.Option(metavar="KEY", help="What to rank: platform, model, project, session and so on.")
    ] = "platform",
    platforms: Platforms = None,
    project: Project = None,
    session: Session = None,
) -> None:
    """Hosts, models, projects or sessions, ranked by their share of the cost.

    Example: agenthood usage leaderboard --by model --since 2026-03
    """
    with _open(options, platforms, project, session) as logs:
        board = usage.leaderboard(logs, _key(by), options.sort, options.limit)
    output.show(board, board_columns(_key(by)), options.as_json)


@app.command("export")
@with_options(without=("sort", "limit"))
def export_rows(
    options: Options,
    chosen: FormatOption = None,
    out: OutOption = None,
    platforms: Platforms = None,
    project: Project = None,
    session: Session = None,
) -> None:
    """One row per model request, as CSV or JSON.

    Example: agenthood usage export --out usage.csv --since 2026-03 --until 2026-03
    """
    if options.as_json and chosen is Format.csv:
        raise AgenthoodError("--json and --format csv contradict each other; give one of them")
    with _open(options, platforms, project, session) as logs:
        export(usage.FIELDS, usage.requests(logs), Format.json if options.as_json else chosen, out)
    output.say(*logs.notes)


def _open(
    options: Options, platforms: list[str] | None, project: str | None, session: str | None
) -> AbstractContextManager[Logs]:
    where: dict[str, tuple[str, ...]] = {}
    own = {
        "platform": platforms or (),
        "project": filter(None, [project]),
        "session": filter(None, [session]),
    }
    for key, values in (*options.query.where.items(), *own.items()):
        for value in values:
            where[_key(key)] = (*where.get(_key(key), ()), "" if value in _BLANKS else value)
    return open_logs(config.load_checked(), replace(options.query, where=where), reading_logs)


def _key(typed: str) -> str:
    key = typed.strip().lower().replace("-", "_")
    return "platform" if key == "host" else key


def _named(key: str) -> Column:
    return Column(key.upper().replace("_", " "), "name", output.text)


def _named_inside(key: str) -> Column:
    return _named(key)._replace(key="inner")


def _lines(row: Row, by: str, then: str = "") -> Iterator[Row]:
    """A row as a table shows it, and then its breakdown."""
    line = {**row, "name": _short_id(by, row["name"])}
    for key in ("project", "model", "subagent_type"):
        first, *others = row[f"{key}s"] or [None]
        line[key] = f"{first} +{len(others)}" if others else first
    yield line
    for inner in row.get("breakdown", ()):
        yield {
            **{key: value for key, value in inner.items() if key.endswith(("calls", "_tokens", "_usd"))},
            "inner": _short_id(then, inner["name"]),
        }


def _show_tools(found: Report, as_json: bool) -> None:
    notes, found.notes = found.notes, []
    names = Column("TOOL", "name", output.text), Column("SERVER", "server", output.text)
    output.show(found, (*names, *_SHARES), as_json)
    if found.extra["servers"] and not as_json:
        print()
        output.print_table((Column("MCP SERVER", "name", output.text), *_SHARES), found.extra["servers"])
    output.say(*notes)
