"""`agenthood compare`"""

import os
import re
from dataclasses import replace
from typing import Annotated

import typer

from agenthood import config, home
from agenthood.cli import output
from agenthood.cli.options import Options, QuickCommand, pair, with_options
from agenthood.cli.output import Column
from agenthood.errors import AgenthoodError
from agenthood.reports.compare import Side, compare
from agenthood.reports.report import NONE, Report, Row
from agenthood.store.ledger.query import Query

CLASS = QuickCommand
CAUSES = 3  # named for each member
COLUMNS = (
    Column("MEMBER", "name", output.text),
    Column("SIDE", "side", output.text),
    Column("RUNS", "runs"),
    Column("COST/RUN", None, output.cost),
    Column("SPREAD", "cost_usd_stdev", lambda value: f"±{output.dollars(value)}"),
    Column("TOKENS/RUN", "total_tokens", lambda value: output.number(round(value)), optional=True),
    Column("CALLS/RUN", "model_calls", lambda value: f"{value:.1f}", optional=True),
    Column("SUCCESS", "success_rate", output.percent),
)


@with_options()
def command(
    options: Options,
    base: Annotated[str, typer.Argument(metavar="BASE", help="KEY=VALUE of a label, or a home's folder.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The same, for the runs after the change.")],
    max_increase: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT", help="Exit with 1 if a member's cost per run rose more, or is not known."
        ),
    ] = None,
) -> None:
    """Did a change make an agent dearer? Cost per run on two sides, and the causes of a difference.

    Example: agenthood compare version=1.4 version=1.5 --max-increase 10%
    """
    limit = None if max_increase is None else _fraction(max_increase)
    sides = _side(base, options.query), _side(new, options.query)
    if len({(os.path.realpath(side.config.home), repr(side.query)) for side in sides}) == 1:
        raise AgenthoodError(f"{base} and {new} are the same runs; name two label values, or two homes")
    report = compare(*sides, limit).ranked(options.sort, options.limit)
    if options.as_json:
        output.print_json(report.document())
    elif report.rows:
        _show(report)
    output.say(*report.notes, *report.extra.get("failures", ()))
    if report.totals.get("passed") is False:
        raise typer.Exit(1)
    if limit is not None:
        output.say(f"passed: no member's cost per run rose by more than {limit * 100:g}%")


def _fraction(text: str) -> float:
    if not (match := re.fullmatch(r"\+?(\d{1,9}(?:\.\d+)?) ?%?", text.strip())):
        raise AgenthoodError(f"--max-increase is {text!r}; use a percentage, such as 10%")
    return float(match[1]) / 100


def _side(text: str, query: Query) -> Side:
    """A folder is a home, or has one in it."""
    if os.path.isdir(folder := os.path.expanduser(text)):
        inner = os.path.join(folder, home.FOLDER)
        return Side(text, config.load_checked(inner if os.path.isdir(inner) else folder), query)
    if "=" not in text:
        raise AgenthoodError(f"{text!r} is neither a home's folder nor KEY=VALUE, such as version=1.4")
    key, value = pair(text, "a side")
    where = {**query.where, key: ("" if value == NONE else value,)}
    return Side(text, config.load_checked(), replace(query, where=where))


def _show(report: Report) -> None:
    lines = [
        {"name": row["name"] if side == "base" else "", "side": side, **row[side]}
        for row in report.rows
        for side in ("base", "new")
    ]
    title = output.text(f"base is {report.extra['base']}, and new is {report.extra['new']}") + "\n"
    output.print_table(COLUMNS, lines, title=title)
    for row in report.rows:
        if row["change_usd"] is not None:
            print(f"\n{output.text(row['name'])}: {_change(row)}")
            for cause in row["causes"][:CAUSES]:
                name = f"{cause['server']}/{cause['name']}" if cause["server"] else cause["name"]
                print(f"  {_signed(cause['change_usd']):>9}  {output.text(name)}")
            lost = row["new"]["cache_loss_usd"] - row["base"]["cache_loss_usd"]
            if abs(lost) > abs(row["change_usd"]) / 10 > 0:
                print(f"  Across all causes, cache misses account for {_signed(lost)}.")


def _change(row: Row) -> str:
    if row["verdict"] == "same":
        return "the same per run"
    part = "" if row["change"] is None else f" ({row['change']:+.1%})"
    margin = "" if row["margin_usd"] is None else f", give or take {output.dollars(row['margin_usd'])}"
    return f"{_signed(row['change_usd'])} per run{part}{margin}: {row['verdict']}"


def _signed(dollars: float) -> str:
    return f"{'-' if dollars < 0 else '+'}{output.dollars(abs(dollars))}"
