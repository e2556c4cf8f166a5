"""`agenthood hook`. This is its help; `fast_wrappers` runs it."""

import sys
from typing import Annotated

import typer

from agenthood.cli import fast_wrappers

CONTEXT = {"allow_interspersed_args": False, "ignore_unknown_options": True}


def command(
    program: Annotated[list[str], typer.Argument(metavar="COMMAND", help="The hook to run, after --.")],
    name: Annotated[str, typer.Option(help="What reports call this hook.")] = "",
    host_app: Annotated[str, typer.Option(help="claude-code, codex, gemini-cli or cursor.")] = "",
    install_scope: Annotated[str, typer.Option(help="user or project.")] = "",
    home: Annotated[str, typer.Option(help="Record here, as with AGENTHOOD_HOME.")] = "",
) -> None:
    """Run a coding agent's hook unchanged, and record its size, time and failure.

    Example: agenthood hook --name audit -- ./audit.sh
    """
    fast_wrappers.hook(sys.argv[sys.argv.index("hook") + 1 :])
