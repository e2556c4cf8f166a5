"""`agenthood explain`"""

from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.progress import reading_logs
from agenthood.cli.views import explain as explain_view
from agenthood.errors import AgenthoodError
from agenthood.reports.explain import report as explain

CLASS = QuickCommand


@with_options()
def command(
    options: Options,
    start: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A run's or a session's id, or the start of one.")
    ] = None,
    runs: Annotated[bool, typer.Option("--runs", help="Only metered runs.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Only coding agents' logs.")] = False,
) -> None:
    """Where the money of a run, a session or a period went, and what would save some.

    With no id, it explains the period's metered runs or, if there are none, coding agents' sessions.

    Example: agenthood explain --since 7d --where member=support
    """
    if runs and logs:
        raise AgenthoodError("--runs and --logs can overlap, so they are never added up; use one of them")
    settings = config.load_checked()
    source: explain.Source = "runs" if runs else "logs" if logs else None
    if start is None:
        report = explain.of_period(settings, options.query, source, reading_logs)
    elif start.strip():
        report = explain.of_one(settings, start.strip(), options.query, source, reading_logs)
    else:
        raise AgenthoodError("the id is empty; give a run's or a session's, or leave it out")
    if options.as_json:
        output.print_json(report.ranked(options.sort, options.limit).document())
    elif report.totals["model_calls"] or start:
        print(explain_view.render(report.ranked(options.sort, None), options.limit))
    output.say(*report.notes)
