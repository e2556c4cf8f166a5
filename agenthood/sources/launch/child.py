"""Run a program inside a member's run, and stay out of its way."""

import os
import shutil
import signal
import subprocess
import time
from typing import NamedTuple

from agenthood import home, system
from agenthood.model import Outcome
from agenthood.runtime import context, process
from agenthood.runtime.outcomes import EXIT_PARKED, Parked, outcome_of
from agenthood.runtime.runner import MemberRunner

BOOTSTRAP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bootstrap")
EXIT_CANNOT_RUN, EXIT_NOT_FOUND = 126, 127  # as in a shell
_INTERRUPTED = (-signal.SIGINT, 128 + signal.SIGINT, 0xC000013A)  # the last is Windows'


class ExitStatus(Exception):
    """The program ended with a code other than 0 or 75."""


class Killed(Exception):
    """A signal other than an interrupt ended the program."""


class Ending(NamedTuple):
    returncode: int
    outcome: Outcome
    seconds: float
    run: str  # empty while telemetry is off
    problem: str  # why the program did not start


def run_program(member: str, command: list[str]) -> Ending:
    children: list[subprocess.Popen[bytes]] = []
    early: list[int] = []
    received = system.relay_signals(
        lambda number: (children[0].send_signal if children else early.append)(number)
    )
    returncode, run, problem, started = 0, "", "", time.monotonic()
    try:
        with MemberRunner(member):
            run = buffer.run if (buffer := context.active.get()) else ""
            try:
                # Python's own descriptors are not inheritable, so just those of our caller pass through.
                children.append(subprocess.Popen(_resolved(command), env=_environment(), close_fds=False))
            except OSError as error:
                returncode, problem = _explain(command[0], error)
                raise
            for number in early:
                children[0].send_signal(number)
            returncode = children[0].wait()
            _raise_for(returncode, signal.SIGINT in received)
    except (OSError, ExitStatus, Killed, Parked, KeyboardInterrupt) as error:
        return Ending(returncode, outcome_of(error), time.monotonic() - started, run, problem)
    return Ending(returncode, "succeeded", time.monotonic() - started, run, problem)


def _raise_for(returncode: int, interrupted: bool) -> None:
    """The runner knows outcomes by their exceptions."""
    if returncode == EXIT_PARKED:
        raise Parked
    if returncode in _INTERRUPTED or (returncode and interrupted):
        raise KeyboardInterrupt
    if returncode:
        raise Killed if returncode < 0 else ExitStatus


def _resolved(command: list[str]) -> list[str]:
    """Windows finds `npx.cmd` only by its full name."""
    return [shutil.which(command[0]) or command[0], *command[1:]] if os.name == "nt" else command


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    if (buffer := context.active.get()) is None:
        return environment
    paths = environment["PYTHONPATH"].split(os.pathsep) if environment.get("PYTHONPATH") else []
    environment |= {
        "PYTHONPATH": os.pathsep.join([BOOTSTRAP, *(path for path in paths if path != BOOTSTRAP)]),
        **home.passed_on(os.path.dirname(process.current().config.file)),  # the child may change directory
        context.MEMBER_VARIABLE: buffer.member,
        context.RUN_VARIABLE: buffer.run,
    }
    if buffer.span:
        environment |= {name.upper(): value for name, value in buffer.span.carrier().items()}
    return environment


def _explain(program: str, error: OSError) -> tuple[int, str]:
    if not isinstance(error, FileNotFoundError):
        return EXIT_CANNOT_RUN, f"cannot run {program}: {error.strerror}"
    if shutil.which(program):
        return EXIT_CANNOT_RUN, f"cannot run {program}: the interpreter on its #! line is not found"
    hint = ""
    if os.path.isfile(program):
        hint = f"; try ./{program}, or put its interpreter before it"
    elif " " in program:
        hint = "; give the command and its arguments without quotes around them all"
    return EXIT_NOT_FOUND, f"command not found: {program}{hint}"
