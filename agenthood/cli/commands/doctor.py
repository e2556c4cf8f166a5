"""`agenthood doctor`"""

import json
import textwrap

import typer

from agenthood import config
from agenthood.cli import output
from agenthood.cli.output import Column, JsonFlag
from agenthood.reports.report import Report, counted

SETTINGS = (
    Column("SETTING", "name", output.text),
    Column("VALUE", "value", output.text),
    Column("FROM", "origin", output.text),
)
_INDENT = " " * 18


def command(as_json: JsonFlag = False) -> None:
    """Check that monitoring is really on, and say how to fix what is not. Exits 1 on a failure.

    It contacts only the addresses that you configured, and sends them no metric or span.

    Example: agenthood doctor
    """
    from agenthood.doctor.checks import examine  # slow to import, and --help needs none of it

    report = examine(config.load())
    if as_json:
        output.print_json(report.document())
    else:
        _print(report)
    if report.totals["failures"]:
        raise typer.Exit(1)


def _print(report: Report) -> None:
    _wrap("Home: ", f"{report.extra['home']} (from {report.extra['home_origin']})", "      ")
    print()
    output.print_table(
        SETTINGS,
        [
            {**row, "value": json.dumps(row["value"])} if isinstance(row["value"], bool) else row
            for row in report.extra["settings"]
        ],
    )
    print()
    for row in report.rows:
        status = row["status"].upper() if row["fix"] else row["status"]
        _wrap(f"{status:6}{row['name']:12}", row["detail"])
        if row["fix"]:
            _wrap(f"{_INDENT}fix: ", row["fix"])
    totals = report.totals
    print(f"\n{counted(totals['failures'], 'failure')}, {counted(totals['warnings'], 'warning')}.")


def _wrap(start: str, text: str, indent: str = _INDENT) -> None:
    print(
        textwrap.fill(
            output.text(text), 80, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )
    )
