"""`agenthood import`"""

from pathlib import Path
from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.output import Column, JsonFlag
from agenthood.reports.report import Report
from agenthood.store.imports.importer import import_paths

FIGURES = ("added", "known", "bad")
COLUMNS = (
    Column("ADDED", "added"),
    Column("ALREADY THERE", "known"),
    Column("BAD", "bad"),
)


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", help="A project, a data folder or one of its files.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Take over the data of the TypeScript agenthood or of agent-connector.

    Importing again adds only what is new. The files are never changed.

    Example: agenthood import .agenthood ~/.agent-connector
    """
    settings = config.load_checked()
    results = import_paths(settings, paths)
    rows = [{"name": str(each.path), **{key: getattr(each, key) for key in FIGURES}} for each in results]
    totals = {key: sum(row[key] for row in rows) for key in FIGURES}
    notes = []
    for each in results:
        notes += each.problems
        if more := each.bad - len(each.problems):
            notes.append(f"{each.path}: {more:,} more bad lines")
    if totals["added"]:
        notes.append(f"imported into {settings.home}")
    output.show(Report(rows, totals, notes=notes, by=("file",)), COLUMNS, as_json)
    if any(each.bad and not each.added and not each.known for each in results):
        raise typer.Exit(1)
