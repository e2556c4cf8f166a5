"""`agenthood status`"""

from typing import Annotated

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.output import Column, JsonFlag
from agenthood.reports.report import Report
from agenthood.reports.status import status

HEAVIEST = 3
MEMBERS = (
    Column("MEMBER", "name", output.text),
    Column("RUNS", "runs"),
    Column("FAILED", "failed"),
    Column("SUCCESS", "success_rate", output.percent),
    Column("AVG TIME", "duration_ms_avg", output.milliseconds),
    Column("TOKENS", "total_tokens"),
    Column("COST", None, output.cost),
    Column("COUNT", "confidence", output.confidence),
)
TOOLS = (
    Column("MEMBER", "member", output.text),
    Column("HEAVIEST TOOLS", "name", output.text),
    Column("CALLS", "calls"),
    Column("ERRORS", "errors"),
    Column("TOKENS", "total_tokens"),
    Column("CARRIED", "carried_tokens"),
    Column("SHARE", "cost_usd", output.dollars),
    Column("COUNT", "confidence", output.confidence),
)
BUDGETS = (
    Column("BUDGET", "name", output.text),
    Column("PERIOD", "period", output.text),
    Column("LIMIT", "limit_usd", output.dollars),
    Column("SPENT", "cost_usd", output.dollars),
    Column("USED", "used", output.percent),
)


def command(
    as_json: JsonFlag = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if a budget is passed.")] = False,
) -> None:
    """Runs, success rate, time, tokens, cost, budgets and the heaviest tools, per member.

    Example: agenthood status --check
    """
    report = status(config.load_checked())
    budgets = report.extra["budgets"]
    if as_json:
        output.print_json(report.document())
    else:
        _print(report)
    passed = [budget for budget in budgets if budget["passed"]]
    output.say(
        *report.notes, *(f"the {each['period']} budget for {each['name']} is passed" for each in passed)
    )
    if check and not budgets:
        output.say('there is nothing to check: set "budgets" in config.json')
    if check and passed:
        raise typer.Exit(1)


def _print(report: Report) -> None:
    if report.rows:
        output.print_table(MEMBERS, report.rows, [{"name": "TOTAL", **report.totals}])
        states = ("parked", "cancelled", "running", "unfinished")
        if others := [f"{report.totals[state]} {state}" for state in states if report.totals[state]]:
            print(f"Runs: {', '.join(others)}.")
    tools = [{**tool, "member": row["name"]} for row in report.rows for tool in row["tools"][:HEAVIEST]]
    for columns, rows in ((TOOLS, tools), (BUDGETS, report.extra["budgets"])):
        if rows:
            print()
            output.print_table(columns, rows)
