"""`agenthood usage`"""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.export import FormatOption, OutOption, export, format_of
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.progress import reading_logs
from agenthood.cli.views.usage import board_columns, show_blocks, show_report, show_tools
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import WITH_LOGS
from agenthood.reports.stores.logs import Logs, open_logs
from agenthood.reports.usage import report as usage

app = typer.Typer(
    help="What whole conversations cost, from coding agents' own logs.\n\n"
    "Example: agenthood usage report --by day --since 7d",
    no_args_is_help=True,
)

_BLANKS = (usage.UNKNOWN, usage.MAIN, usage.STANDARD)
Platforms = Annotated[
    list[str] | None, typer.Option("--platform", metavar="NAME", help=f"Only these: {', '.join(WITH_LOGS)}.")
]
Project = Annotated[
    str | None, typer.Option(metavar="NAME", help="Only this project, by its name or a folder.")
]
Session = Annotated[str | None, typer.Option(metavar="ID", help="Only sessions whose id starts so.")]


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
            from agenthood.reports.explain import tools as usage_tools

            found = usage_tools.report(logs).ranked(options.sort, options.limit)
            return show_tools(found, options.as_json)
        found = usage.report(logs, *keys).ranked(options.sort, options.limit)
    return show_report(found, keys, options.as_json)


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


@app.command(cls=QuickCommand)
@with_options()
def blocks(
    options: Options,
    only_open: Annotated[bool, typer.Option("--active", help="Only the windows that are open now.")] = False,
    platforms: Platforms = None,
    project: Project = None,
    session: Session = None,
) -> None:
    """Subscriptions' 5-hour windows, with the burn rate, a projection and Codex's own quota figures.

    Example: agenthood usage blocks --active
    """
    from agenthood.reports.usage import blocks as usage_blocks

    with _open(options, platforms, project, session) as logs:
        found = usage_blocks.report(logs, only_open=only_open)
    show_blocks(found.ranked(options.sort, options.limit), options.as_json)


@app.command()
def statusline() -> None:
    """One line for Claude Code's status bar: the session's and today's cost, and what fills the context.

    Example: agenthood usage statusline
    """
    from agenthood.cli.fast_statusline import print_line

    print_line()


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
    chosen = format_of(chosen, options.as_json)
    with _open(options, platforms, project, session) as logs:
        export(usage.FIELDS, usage.requests(logs), chosen, out)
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
