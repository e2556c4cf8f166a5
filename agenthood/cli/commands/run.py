"""`agenthood run`"""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from agenthood import system
from agenthood.cli import output
from agenthood.errors import AgenthoodError
from agenthood.runtime import process, recorder
from agenthood.sources.launch.child import Ending, run_program

CONTEXT = {"allow_interspersed_args": False}  # all that follows the member is the program's


def command(
    context: typer.Context,
    member: Annotated[str, typer.Argument(metavar="MEMBER", help="The name to record the run under.")],
    program: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="--, then the program and its arguments.")
    ],
) -> None:
    """Run any program as a member. Python programs have their model calls metered with no edit.

    Exit 0 succeeds, exit 75 parks, an interrupt cancels, and all else fails.

    Example: agenthood run the-reviewer -- python agent.py
    """
    if not member.strip() or program[0] != "--" or len(program) < 2:
        context.fail("give a member, then --, then the command: agenthood run my-agent -- python agent.py")
    ending = run_program(member, program[1:])
    with suppress(OSError):  # a terminal that has gone must not change the exit code
        if ending.problem:
            output.say(ending.problem)
        elif ending.run and sys.stderr and sys.stderr.isatty():
            output.say(*process.current().config.problems, _summary(member, ending))
    if ending.returncode < 0:
        recorder.flush()
        system.end_like(ending.returncode)
    raise typer.Exit(ending.returncode)


def _summary(member: str, ending: Ending) -> str:
    from agenthood.reports.runs import spending

    line = f"{member} {ending.outcome} in {output.milliseconds(ending.seconds * 1000)}"
    try:
        spent = spending(process.current().config.home, ending.run)
    except (AgenthoodError, OSError) as error:
        return f"{line}; {error}"
    if not spent["model_calls"]:
        return f"{line}, 0 tokens, no cost: no model call was seen"
    about = "about " if spent["estimated_calls"] else ""
    cost = output.cost(spent) if spent["cost_usd"] is not None else "cost unknown"
    return f"{line}, {about}{output.number(spent['total_tokens'])} tokens, {cost}"
