"""The wrappers in coding agents' settings. Nothing that those files name is ever run."""

import os
import shutil
from collections.abc import Iterator

from agenthood.config import Config
from agenthood.doctor.finding import Finding
from agenthood.hosts.settings.install import Installed, installed
from agenthood.reports.report import counted
from agenthood.reports.telemetry.surfaces import other_homes


def check_wrappers(config: Config) -> Iterator[Finding]:
    """Whether each wrapper is up to date, and can find agenthood and the program that it wraps."""
    wrappers, problems = installed()
    for problem in problems:
        yield Finding("warn", problem, "mend the file, so that its wrappers can be checked")
    broken = list(dict.fromkeys(filter(None, map(_fault, wrappers))))
    yield from broken
    if not wrappers:
        yield Finding("note", "none is installed; `agenthood install` wraps coding agents' servers and hooks")
    elif not broken:
        yield Finding("ok", f"{counted(len(wrappers), 'wrapper')} installed, and none lacks its program")
    for line in other_homes(config):
        yield Finding("note", line)


def _fault(wrapper: Installed) -> Finding | None:
    entry = f'the {wrapper.surface} "{wrapper.name}" in {wrapper.file}'
    if not shutil.which(wrapper.program):
        effect = "runs unmeasured" if wrapper.current else "cannot start"
        return Finding(
            "fail",
            f"{entry} {effect}, since {wrapper.program} is missing",
            "run `agenthood install` again, or `agenthood uninstall`"
            if os.path.isabs(wrapper.program)
            else "put agenthood on PATH, or run `agenthood uninstall`",
        )
    if not wrapper.current:
        problem = f"{entry} has an old wrapper, which would stop it if agenthood were moved or removed"
        return Finding("warn", problem, "run `agenthood install` again")
    # The wrapped command is not shown, since it may hold a key. Only the host can expand its variables.
    command = wrapper.wrapped
    if "$" in command or not command or shutil.which(os.path.expanduser(command)):
        return None
    fix = "install that program, or correct the command after the `--`"
    if os.path.isabs(command):
        return Finding("fail", f"{entry} wraps a program that is missing", fix)
    return Finding("warn", f"{entry} wraps a program that is not found from this folder and PATH", fix)
