"""Plan and make the changes that put wrappers into the hosts' settings, or take them out."""

import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from agenthood import home
from agenthood.errors import AgenthoodError
from agenthood.hosts import files, places, wrappers
from agenthood.hosts.document import Document
from agenthood.hosts.entries import Entry, entries, obstacle, secrets
from agenthood.hosts.places import Place, Scope
from agenthood.hosts.registry import Host
from agenthood.hosts.syntax import Unusable
from agenthood.hosts.wrappers import PORTABLE, Launcher

# -E: a server's PYTHONPATH is not for us. -P: nor is the folder that the host starts it in.
PROGRAM = (sys.executable, "-E", "-P", "-m", "agenthood")
_ATTEMPTS = 3

Twins = Collection[tuple[Host, str, tuple[str, ...]]]


class Change(NamedTuple):
    surface: str
    name: str
    before: list[str]
    after: list[str]
    own_args: int  # how many words at the end are the wrapped program's own arguments


@dataclass
class Plan:
    place: Place
    old: str
    new: str = ""
    changes: list[Change] = field(default_factory=list)
    left: list[tuple[Entry, str]] = field(default_factory=list)  # with the reason
    wrapped: int = 0  # before this plan
    secrets: set[str] = field(default_factory=set)  # not to be shown


Planner = Callable[[Place], Plan]


class Installed(NamedTuple):
    file: str
    host: Host
    scope: Scope
    surface: str
    name: str
    program: str  # what the host starts
    wrapped: str  # what that starts in turn; empty for a shell line
    home: str


def installed(project: str | None = None) -> tuple[list[Installed], list[str]]:
    """The wrappers in the user's and the project's settings, and a message for each unreadable file."""
    found, problems = [], []
    for place in places.settings_files(project or places.project_root()):
        try:
            data = files.read(place).data
        except Unusable as error:
            problems.append(f"{place.path}: {error}")
            continue
        for entry in entries(place, data):
            wrapper, words = entry.unwrapped()
            if wrapper:
                where = (place.path, place.host, place.scope, entry.surface, entry.name)
                program, folder = wrapper.launcher
                found.append(Installed(*where, program[0], "" if entry.is_line else words[0], folder))
    return found, problems


def installer(project: str, *, portable: bool = False) -> Planner:
    """`portable` is for project files only: the user's must work in a bare environment."""
    launchers = {
        Scope.USER: Launcher(PROGRAM, home.user_home()),
        Scope.PROJECT: PORTABLE if portable else Launcher(PROGRAM, _project_home(project)),
    }
    twins = _twins(places.settings_files(project))
    return lambda place: _plan(place, launchers[place.scope], twins)


def uninstaller(place: Place) -> Plan:
    return _plan(place, None, ())


def check_program() -> None:
    """Wrappers that cannot start would take every server and hook down with them."""
    bare = {name: os.environ[name] for name in ("HOME", "SYSTEMROOT", "APPDATA") if name in os.environ}
    if subprocess.run([*PROGRAM, "--version"], env=bare, capture_output=True, check=False).returncode:
        raise AgenthoodError(
            f"{sys.executable} cannot start agenthood in a host's bare environment, so nothing was changed; "
            "install agenthood with pip, pipx or `uv tool`, without PYTHONPATH"
        )


def apply(plan: Plan, planner: Planner) -> None:
    """Hosts rewrite their files all the time. That is fine as long as the change is the one shown."""
    shown = plan.changes
    for _ in range(_ATTEMPTS):
        if files.replace(plan.place.path, plan.old, plan.new):
            return
        if (plan := planner(plan.place)).changes != shown:
            break
    raise Unusable("it was changed after the preview; run the command again")


def _plan(place: Place, launcher: Launcher | None, twins: Twins) -> Plan:
    """Unwrap what should go or points elsewhere, then wrap what is bare."""
    document = files.read(place)
    plan = Plan(place, document.text, secrets=secrets(place, document.data))
    before = [entry.words for entry in entries(place, document.data)]
    for entry in list(entries(place, document.data)):
        wrapper, words = entry.unwrapped()
        if not wrapper:
            if not launcher and wrappers.runs_agenthood(" ".join(words)):
                plan.left.append((entry, "it was set up by hand"))
        elif launcher and wrapper.launcher in (launcher, PORTABLE):
            plan.wrapped += 1
        elif entry.is_line:
            document.set_string(entry.path, entry.key, words[0])
        else:
            document.pop_command(entry.path, wrapper.size, drop_args=wrapper.added_args)
    if launcher:
        if (text := document.result()) != document.text:
            document = Document(text, document.syntax)
        plan.left = _wrap_all(document, place, launcher, twins)
    plan.new = document.result()
    for words, entry in zip(before, entries(place, document.data), strict=True):
        if words != entry.words:
            own_args = len(entry.unwrapped()[1]) - 1
            plan.changes.append(Change(entry.surface, entry.name, words, entry.words, own_args))
    if plan.changes:
        files.check_writable(place.path)
    return plan


def _wrap_all(document: Document, place: Place, launcher: Launcher, twins: Twins) -> list[tuple[Entry, str]]:
    left = []
    for entry in list(entries(place, document.data)):
        if entry.unwrapped()[0]:
            continue
        if reason := obstacle(entry, place, document.data):
            left.append((entry, reason))
        elif entry.surface == "hook" and (place.host, entry.name, tuple(entry.words)) in twins:
            left.append((entry, "both the user's and the project's settings have it, and it would run twice"))
        else:
            _wrap(document, entry, place, launcher)
    return left


def _wrap(document: Document, entry: Entry, place: Place, launcher: Launcher) -> None:
    if entry.surface == "server":
        words = wrappers.words_for("serve", entry.name, place, launcher, "args" not in entry.fields)
    else:
        name = str(entry.fields.get("name") or wrappers.hook_name(" ".join(entry.words)))
        words = wrappers.words_for("hook", name, place, launcher)
    if entry.is_line:
        document.set_string(entry.path, entry.key, wrappers.wrap_line(entry.words[0], words, place))
    else:
        document.push_command(entry.path, words)


def _twins(settings: Iterable[Place]) -> Twins:
    """Claude Code and Gemini run equal hooks once, and wrappers for two scopes would not be equal."""
    scopes = defaultdict(set)
    for place in settings:
        if place.host in (Host.CLAUDE_CODE, Host.GEMINI) and "hooks" in place.holds:
            with suppress(Unusable):  # its own plan says so
                for entry in entries(place, files.read(place).data):
                    scopes[place.host, entry.name, tuple(entry.unwrapped()[1])].add(place.scope)
    return {hook for hook, seen in scopes.items() if len(seen) > 1}


def _project_home(project: str) -> str:
    """Without a home of its own the project gets no `--home`, so that a later `init` takes effect."""
    if os.environ.get("AGENTHOOD_HOME"):
        return home.user_home()
    own = os.path.join(project, home.FOLDER)
    return own if os.path.isdir(own) else ""
