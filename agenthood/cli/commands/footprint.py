"""`agenthood footprint`"""

from typing import Annotated

import typer

from agenthood.cli import output
from agenthood.cli.output import Column, JsonFlag
from agenthood.reports.footprint import footprint
from agenthood.reports.report import Report, Row

COLUMNS = (
    Column("SURFACE", "surface", output.text),
    Column("NAME", "name", output.text),
    Column("FROM", "from", output.text),
    Column("ALWAYS", "always_loaded_tokens"),
    Column("ON USE", "on_use_tokens"),
    Column("TOTAL", "total_tokens"),
    Column("COUNT", "confidence", output.confidence),
)
PATHS = "Projects, plugins, skills or files. Default: this project and your hosts."


def command(
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH", help=PATHS)] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Exit 1 if the total is above N.")
    ] = None,
    max_always_loaded: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Exit 1 if more than N are always loaded.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="Count with this model's vocabulary.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """The tokens that commands, skills and subagents take: always, and on use.

    Example: agenthood footprint . --max-tokens 20000
    """
    report = footprint(paths or (), model)
    if not as_json:
        report.rows = [{**row, "from": _source(row)} for row in report.rows]
    output.show(report, COLUMNS, as_json)
    if not report.rows:
        where = ", ".join(paths) if paths else "this project or your hosts' folders"
        output.say(f"found no commands, skills or subagents in {where}")
    limits = {"total_tokens": max_tokens, "always_loaded_tokens": max_always_loaded}
    if failures := _failures(report, {key: limit for key, limit in limits.items() if limit is not None}):
        output.say(*failures)
        raise typer.Exit(1)


def _source(row: Row) -> str:
    hosts = ", ".join(host.partition("-")[0] for host in row["hosts"])
    return str(row["plugin"] or hosts + (" (user)" if row["install_scope"] == "user" else ""))


def _failures(report: Report, limits: dict[str, int]) -> list[str]:
    failures = [
        f"{report.totals[key]:,} {key.replace('_', ' ')} is over the limit of {limit:,}"
        for key, limit in limits.items()
        if report.totals[key] > limit
    ]
    if limits and report.extra["problems"]:
        failures.append("the limit cannot be checked while something is not counted")
    return failures
