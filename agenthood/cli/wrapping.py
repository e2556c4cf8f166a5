"""What `install` and `uninstall` share: choose the files, show the change, ask, write."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from agenthood.cli.output import say
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import WITH_SETTINGS, Host, host_named
from agenthood.hosts.settings import install, locations
from agenthood.hosts.settings.install import Change, Plan, Planner
from agenthood.hosts.settings.locations import Scope
from agenthood.hosts.settings.syntax import Unusable
from agenthood.records import clean_name
from agenthood.reports.report import counted

EDITED = ", ".join(locations.hosts_with("files"))
Hosts = Annotated[
    list[str] | None, typer.Option("--host", metavar="HOST", help=f"Only this host; repeatable: {EDITED}.")
]
OnlyScope = Annotated[Scope | None, typer.Option("--scope", help="Only these settings. Default: both.")]
Project = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, metavar="DIR", help="The project, if not this one."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the change and write nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before writing.")]

# Hooks that call a web service often carry its key in the line.
_SECRET = re.compile(
    r"""((?:key|token|secret|passw(?:or)?d|authorization)[\w-]*(?:[=:] ?|(?<=[a-z]) (?=[\w-]{16}))[\\'"]*"""
    r"""(?:bearer |basic )?|bearer |://(?=[^\s/]*@)|://[^\s/'"]+/)[^\s'"\\@]+""",
    re.IGNORECASE,
)


@dataclass
class Job:
    """One run of `install` or `uninstall`. A file that cannot be used is reported and skipped."""

    planner: Planner
    plans: list[Plan] = field(default_factory=list)
    refused: bool = False

    def preview(self, project: str, hosts: list[Host], scope: Scope | None) -> None:
        """Plan each of the chosen files, and print the changes."""
        for location in locations.settings_files(project):
            if location.host in hosts and scope in (None, location.scope):
                with self._refusing(location.path):
                    self.plans.append(self.planner(location))
        for plan in self.changing:
            print(_printable(f"{plan.location.path} ({plan.location.host}, {plan.location.scope})"))
            for change in plan.changes:
                print(_printable(f"  {change.surface} {change.name}"))
                for sign, words in (("-", change.before), ("+", change.after)):
                    print(f"  {sign} {_shown(words, change, plan.secrets)}")
            for path, text in plan.scripts.items():
                print(_printable(f"  {'writes' if text else 'removes'} the hooks' script {path}"))
        sys.stdout.flush()

    @property
    def changing(self) -> list[Plan]:
        """The plans that change something."""
        return [plan for plan in self.plans if plan.changes]

    def say_left(self, usual: str) -> None:
        """Name each entry that is left as it is, with the reason."""
        for plan in self.plans:
            for entry, reason in plan.left:
                state = "with its old wrapper" if entry.unwrapped()[0] and usual == "unwrapped" else usual
                say(f"left {state}: {entry.surface} {entry.name} in {plan.location.path}: {reason}")

    def write(self, done: str, *, dry_run: bool, yes: bool) -> list[Plan]:
        """The plans that were carried out."""
        if dry_run:
            say(f"dry run: {_summary(self.changing)} would be {done}")
            return []
        if not yes:
            _confirm(f"Change {_summary(self.changing)}?")
        written = []
        for plan in self.changing:
            with self._refusing(plan.location.path):
                install.apply(plan, self.planner)
                written.append(plan)
        if written:
            say(f"{done} {_summary(written)}; restart the hosts to load the change")
        with_hooks = (plan for plan in written if any(change.surface == "hook" for change in plan.changes))
        say(*filter(None, {plan.location.host.settings.after_hook_change for plan in with_hooks}))
        return written

    def finish(self) -> None:
        """Exit 1 if a file was refused."""
        if self.refused:
            raise typer.Exit(1)

    @contextmanager
    def _refusing(self, path: str) -> Iterator[None]:
        try:
            yield
        except (Unusable, OSError) as error:
            say(f"{path} was not changed: {getattr(error, 'strerror', None) or error}")
            self.refused = True


def chosen_hosts(names: list[str] | None) -> list[Host]:
    """The hosts that `--host` names, or all whose settings are known."""
    return [host_named(name, WITH_SETTINGS) for name in names or WITH_SETTINGS]


def project_folder(given: Path | None) -> str:
    """The folder of `--project`, or of the project that the working directory is in."""
    return os.path.abspath(given) if given else locations.project_root()


def _confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n"):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise AgenthoodError("nothing was changed; answer y, or pass --yes")


def _summary(plans: list[Plan]) -> str:
    surfaces = [change.surface for plan in plans for change in plan.changes]
    counts = [counted(surfaces.count(each), each) for each in ("server", "hook") if each in surfaces]
    return f"{' and '.join(counts)} in {counted(len(plans), 'file')}"


def _shown(words: list[str], change: Change, secrets: set[str]) -> str:
    """A command, fit to print. A program's own arguments often hold a password, so they are left out."""
    if len(change.before) == len(change.after) == 1:  # a shell line
        line = words[0]
        for secret in sorted(secrets, key=len, reverse=True):
            line = line.replace(secret, "***")
        return "\n    ".join(map(_printable, _SECRET.sub(r"\1***", line).splitlines()))
    shown = shlex.join(words[: len(words) - change.own_args])
    return _printable(shown + (" ..." if change.own_args else ""))


def _printable(line: str) -> str:
    return clean_name(line, 4000)
