"""`agenthood footprint`"""

from typing import Annotated

import typer

from agenthood.cli import output
from agenthood.cli.options import Options, with_options
from agenthood.cli.output import Column
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import host_named
from agenthood.hosts.settings.locations import hosts_with
from agenthood.reports.footprint.report import Wanted, footprint, server_footprint
from agenthood.reports.report import Report, Row, counted

SIZES = (
    Column("ALWAYS", "always_loaded_tokens"),
    Column("BODY", "body_tokens"),
    Column("RESOURCES", "resource_tokens", lambda tokens: output.number(tokens) if tokens else ""),
    Column("TOTAL", "total_tokens"),
    Column("COUNT", "confidence", output.confidence),
)
NAMES = (Column("SURFACE", "surface", output.text), Column("NAME", "name", output.text))
PATHS = "Projects, plugins, skills or files; with --mcp, a command. Default: this project and your hosts."
MCP = "Start the MCP server whose command follows --, and size its tool definitions."
RUN = "Start the servers and start-up hooks that are found, to count them. This runs their code."
WITHOUT = "Leave out a surface (hook, server, instructions…), or a name. Repeatable."
HOST = "Only what this host loads. Repeatable."


@with_options("rows", "formats")
def command(
    shared: Options,
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH", help=PATHS)] = None,
    mcp: Annotated[bool, typer.Option("--mcp", help=MCP)] = False,
    run: Annotated[bool, typer.Option("--run", help=RUN)] = False,
    max_tokens: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Exit 1 if the total is above N.")
    ] = None,
    max_always_loaded: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Exit 1 if more than N are always loaded.")
    ] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="NAME", help=WITHOUT)] = None,
    hosts: Annotated[list[str] | None, typer.Option("--host", metavar="HOST", help=HOST)] = None,
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="Count this model's tokens.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How long to wait for a server or hook.")
    ] = 30,
) -> None:
    """The tokens that instructions, skills, commands, subagents and tool definitions take.

    Example: agenthood footprint --max-tokens 5000 --mcp -- python server.py
    """
    if mcp and not paths:
        raise AgenthoodError("--mcp needs the server's command: agenthood footprint --mcp -- COMMAND")
    named = [host_named(name, hosts_with("folders")) for name in hosts or ()]
    wanted = Wanted(model, named, without or (), run, timeout)
    report = (server_footprint if mcp else footprint)(paths or (), wanted)
    shared.show(report, _print)
    if not report.rows:
        where = ", ".join(paths) if paths else "this project or your hosts' folders"
        output.say("the server has no tools" if mcp else f"found no extensions to count in {where}")
    output.say(*(f"not counted: {_label(each)}: {each['reason']}" for each in report.extra["uncounted"]))
    limits = {"total_tokens": max_tokens, "always_loaded_tokens": max_always_loaded}
    if failures := _failures(report, {key: limit for key, limit in limits.items() if limit is not None}):
        output.say(*failures)
        raise typer.Exit(1)


def _print(report: Report) -> None:
    if rows := [{**row, "from": _source(row)} for row in report.rows]:
        columns = (*NAMES, Column("FROM", "from", output.text), *SIZES)
        output.print_table(columns, rows, [{"name": "TOTAL", **report.totals}])
    output.print_more((Column("PLUGIN", "name", output.text), *SIZES), report.extra["plugins"])


def _source(row: Row) -> str:
    hosts = ", ".join(host.partition("-")[0] for host in row["hosts"])
    return str(
        row.get("server") or row["plugin"] or hosts + (" (user)" if row["install_scope"] == "user" else "")
    )


def _label(row: Row) -> str:
    return f"{row['surface']} {row['name']}" + (f" of {row['plugin']}" if row["plugin"] else "")


def _failures(report: Report, limits: dict[str, int]) -> list[str]:
    failures = [
        f"{report.totals[key]:,} {key.replace('_', ' ')} is over the limit of {limit:,}"
        for key, limit in limits.items()
        if report.totals[key] > limit
    ]
    unseen = [each for each in report.extra["uncounted"] if each["always_loaded"] or "total_tokens" in limits]
    if limits and (missing := len(report.extra["problems"]) + len(unseen)):
        failures.append(
            f"the limit cannot be checked with {counted(missing, 'part')} not counted; "
            "count them as said above, or accept that with --without"
        )
    return failures
