"""`agenthood dashboard`"""

from pathlib import Path
from typing import Annotated

import typer

from agenthood import config
from agenthood.cli.output import say


def command(
    out: Annotated[Path, typer.Option("--out", help="The file to write, or - for stdout.")] = Path(
        "agenthood-dashboard.html"
    ),
    host_tools: Annotated[
        bool,
        typer.Option(
            "--host-tools", help="Add each tool's share of coding agents' cost. Slow the first time."
        ),
    ] = False,
    open_it: Annotated[bool, typer.Option("--open", help="Open the file in a browser.")] = False,
) -> None:
    """Write cost, tokens, members, tools and coding agents' usage as one HTML file that works offline.

    Example: agenthood dashboard --out report.html --open
    """
    from agenthood.cli.export import destination
    from agenthood.cli.progress import reading_logs
    from agenthood.reports.dashboard import data, page

    file = None if out == Path("-") else out
    with destination(file) as stream:  # first, so that a bad path fails before the logs are read
        figures, notes = data.collect(config.load_checked(), host_tools, reading_logs)
        stream.write(page.render(figures))
    say(*notes)
    if file:
        say(f"wrote {file}")
        if open_it:
            import webbrowser

            if not webbrowser.open(file.expanduser().absolute().as_uri()):
                say("no browser could be started; open the file yourself")
