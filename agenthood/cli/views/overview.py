"""`agenthood`, with no command: what has been spent, or what to do first."""

from agenthood.cli import output
from agenthood.cli.output import Column
from agenthood.cli.progress import reading_logs
from agenthood.reports.overview import AGENTS, CODING_AGENTS, PERIODS, overview
from agenthood.reports.stores.opening import Stores

FIRST_STEPS = """Nothing is recorded yet, and no coding agent's logs were found. To begin:

  agenthood run my-agent -- python agent.py   meter a program, with no edit
  agenthood explain                           see where the money went
  agenthood doctor                            check the set-up
  agenthood --help                            all commands"""
_NEXT = {
    "": "  agenthood explain        where the money went, and what would save some",
    AGENTS: "  agenthood status         your agents' runs, failures and budgets",
    CODING_AGENTS: "  agenthood usage report   coding agents, at API prices whatever your plan",
}


def show_overview() -> None:
    """Print the spend of today, this week, this month and all time."""
    with Stores(progress=reading_logs) as stores:
        report = overview(stores)
    if report.rows:
        spent = (Column(period.upper(), period, output.cost) for period in PERIODS)
        output.print_table((Column("SPENT ON", "name", output.text), *spent), report.rows)
        shown = ["", *(row["name"] for row in report.rows)]
        hints = (line for name, line in _NEXT.items() if name in shown)
        print("", *hints, "  agenthood --help         all commands", sep="\n")
    else:
        print(FIRST_STEPS)
    output.say(*report.notes)
