"""`agenthood dashboard`"""

from pathlib import Path
from typing import Annotated

import typer

from agenthood.cli.options import Options, with_options
from agenthood.cli.output import say


@with_options("filters")
def command(
    options: Options,
    out: Annotated[Path, typer.Option("--out", help="The file to write, or - for stdout.")] = Path(
        "agenthood-dashboard.html"
    ),
    host_tools: Annotated[
        bool,
        typer.Option(
            "--host-tools/--no-host-tools",
            help="Explain coding agents' cost too, which reads their conversations.",
        ),
    ] = True,
    open_it: Annotated[bool, typer.Option("--open", help="Open the file in a browser.")] = False,
) -> None:
    """Write what it cost, what is wrong and what to change as one HTML file that works offline.

    Example: agenthood dashboard --out report.html --open
    """
    from agenthood.cli.export import destination
    from agenthood.reports.dashboard import data, page

    file = None if out == Path("-") else out
    with destination(file) as stream:  # first, so that a bad path fails before the logs are read
        with options.stores as stores:
            figures, notes = data.collect(stores, options.query, host_tools)
        stream.write(page.render(figures))
    say(*notes)
    if file:
        say(f"wrote {file}")
        if open_it:
            import webbrowser

            if not webbrowser.open(file.expanduser().absolute().as_uri()):
                say("no browser could be started; open the file yourself")
