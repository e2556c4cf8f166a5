"""`agenthood status`"""

from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.options import Options, QuickCommand, with_options
from agenthood.cli.output import Column
from agenthood.reports import budgets
from agenthood.reports.report import Report
from agenthood.reports.status import status

CLASS = QuickCommand
DEAREST_TOOLS = 3
RUNS = (
    Column("RUNS", "runs"),
    Column("FAILED", "failed"),
    Column("SUCCESS", "success_rate", output.percent, optional=True),
    Column("AVG TIME", "duration_ms_avg", output.milliseconds, optional=True),
)
SPEND = (Column("MODEL CALLS", "model_calls", optional=True), Column("TOKENS", "total_tokens"), output.COST)
NESTED = Column("WITH NESTED", "nested_cost_usd", output.dollars)
TOOLS = (
    Column("MEMBER", "member", output.text),
    Column("TOP TOOLS", "name", output.text),
    Column("TOOL CALLS", "calls"),
    Column("FAILED", "errors"),
    Column("TOKENS", "total_tokens"),
    Column("CARRIED", "carried_tokens", optional=True),
    Column("COST SHARE", "cost_usd", output.dollars),
    output.ACCURACY,
)
BUDGETS = (
    Column("BUDGET", "name", output.text),
    Column("PERIOD", "period", output.text),
    Column("LIMIT", "limit_usd", output.dollars),
    Column("SPENT", None, output.cost),
    Column("USED", "used", output.percent),
)


@with_options()
def command(
    options: Options,
    by: Annotated[
        str, typer.Option(metavar="KEY", help="member, model, provider, day, week, month or a label's name.")
    ] = "member",
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 unless every budget is known to hold.")
    ] = False,
) -> None:
    """Runs, success rate, tokens, cost, tools and budgets, by member, model, day or label.

    Example: agenthood status --by tenant --since 30d
    """
    report = status(config.load_checked(), options.query, by.strip()).ranked(options.sort, options.limit)
    if options.as_json:
        output.print_json(report.document())
    else:
        _print(report, by)
    unsafe = budgets.warnings(report.extra["budgets"])
    output.say(*report.notes, *unsafe)
    if check and not report.extra["budgets"]:
        output.say('there is nothing to check: set "budgets" in config.json')
    if check and unsafe:
        raise typer.Exit(1)


def _print(report: Report, by: str) -> None:
    if report.rows:
        nested = any(row.get("nested_cost_usd", row["cost_usd"]) != row["cost_usd"] for row in report.rows)
        runs = RUNS if any(report.totals[key] for key in ("runs", "running", "unfinished")) else ()
        columns = (
            Column(by.upper(), "name", output.text),
            *runs,
            *SPEND,
            *[NESTED] * nested,
            output.ACCURACY,
        )
        output.print_table(columns, report.rows, [{"name": "TOTAL", **report.totals}])
        states = ("parked", "cancelled", "running", "unfinished")
        if others := [f"{report.totals[state]} {state}" for state in states if report.totals[state]]:
            print(f"Runs: {', '.join(others)}.")
    tools = [
        {**tool, "member": row["name"]}
        for row in report.rows
        for tool in row.get("tools", ())[:DEAREST_TOOLS]
    ]
    views = [output.SEEN_BY] * (len({tool["seen_by"] for tool in tools}) > 1)
    for columns, rows in (((*TOOLS[:2], *views, *TOOLS[2:]), tools), (BUDGETS, report.extra["budgets"])):
        if rows:
            print()
            output.print_table(columns, rows)
