"""Plan and make the changes that put wrappers into the hosts' settings, or take them out."""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from agenthood import home
from agenthood.errors import AgenthoodError
from agenthood.hosts.registry import Host
from agenthood.hosts.settings import files, locations, wrappers
from agenthood.hosts.settings.document import Document
from agenthood.hosts.settings.entries import Entry, entries, obstacle, secrets
from agenthood.hosts.settings.known import TRUSTED, Matching
from agenthood.hosts.settings.locations import Location, Scope
from agenthood.hosts.settings.syntax import Unusable
from agenthood.hosts.settings.wrappers import PORTABLE, Launcher

# -E: a server's PYTHONPATH is not for us. -P: nor is the folder that the host starts it in.
PROGRAM = (sys.executable, "-E", "-P", "-m", "agenthood")
_ATTEMPTS = 3
_TRACKED = "git tracks this file; --portable writes wrappers that can be committed, and --tracked any"


class Change(NamedTuple):
    """One entry's command, before and after."""

    surface: str
    name: str
    before: list[str]
    after: list[str]
    own_args: int  # how many words at the end are the wrapped program's own arguments


@dataclass
class Plan:
    """What would happen to one settings file."""

    location: Location
    old: str
    new: str = ""
    changes: list[Change] = field(default_factory=list)
    left: list[tuple[Entry, str]] = field(default_factory=list)  # with the reason
    wrapped: int = 0  # before this plan
    secrets: set[str] = field(default_factory=set)  # not to be shown


Planner = Callable[[Location], Plan]


class Installed(NamedTuple):
    """A wrapper that is in a settings file."""

    file: str
    host: Host
    scope: Scope
    surface: str
    name: str
    program: str  # the Python or `agenthood` that it starts
    wrapped: str  # what that starts in turn; empty for a shell line
    home: str
    current: bool  # written by this release


def installed(project: str | None = None) -> tuple[list[Installed], list[str]]:
    """The wrappers in the user's and the project's settings, and a message for each unreadable file."""
    found, problems = [], []
    for location in locations.settings_files(project or locations.project_root()):
        try:
            data = files.read(location).data
        except Unusable as error:
            problems.append(f"{location.path}: {error}")
            continue
        for entry in entries(location, data):
            wrapper, words = entry.unwrapped()
            if wrapper:
                where = (location.path, location.host, location.scope, entry.surface, entry.name)
                program, folder = wrapper.launcher
                wrapped = "" if entry.is_line else words[0]
                found.append(Installed(*where, program[0], wrapped, folder, wrapper.current))
    return found, problems


@dataclass
class Installer:
    """Plans the wrappers of one file at a time. Each flag is an option of `agenthood install`."""

    project: str
    portable: bool = False  # for project files only: the user's must work in a bare environment
    tracked: bool = False
    retrust: bool = False

    def __post_init__(self) -> None:
        if self.portable and os.name == "nt":
            raise AgenthoodError("--portable writes wrappers for /bin/sh, which Windows lacks; leave it out")
        self._matching = Matching(self.project)

    def __call__(self, location: Location) -> Plan:
        """Take off the wrappers that are out of date or in the host's way, then wrap what is bare."""
        document = files.read(location)
        plan, before = _start(location, document)
        portable = self.portable and location.scope is Scope.PROJECT
        shared = bool(before) and files.is_tracked(location.path)
        wanted: dict[int, Launcher] = {}
        for at, entry in enumerate(list(entries(location, document.data))):
            wrapper, bare = entry.unwrapped()[0], entry.bare()
            keeps_portable = portable or (wrapper and wrapper.launcher == PORTABLE)
            launcher = PORTABLE if keeps_portable else self._launcher(location)
            unfit = obstacle(bare, location) or self._matching.obstacle(bare, location)
            fixed = self._fixed(entry, location, shared=shared, asked=portable or self.tracked)
            if wrapper and wrapper.current and wrapper.launcher == launcher and not unfit:
                plan.wrapped += 1
            elif fixed:
                plan.left.append((entry, fixed if wrapper else unfit or fixed))
            else:
                _unwrap(document, entry)
                if unfit:
                    plan.left.append((bare, unfit))
                else:
                    wanted[at] = launcher
        if (text := document.result()) != document.text:
            document = Document(text, document.syntax)
        for at, entry in enumerate(list(entries(location, document.data))):
            if at in wanted:
                _wrap(document, entry, location, wanted[at])
        return _finish(plan, before, document)

    def _fixed(self, entry: Entry, location: Location, *, shared: bool, asked: bool) -> str | None:
        """Why the entry must stay as it is, with or without a wrapper."""
        if shared and not asked:
            return _TRACKED
        others_trust = shared and location.host is Host.CODEX and entry.surface == "hook"
        if not self.retrust and (others_trust or self._matching.is_trusted(entry, location)):
            return TRUSTED
        return self._matching.pins(entry, location)

    def _launcher(self, location: Location) -> Launcher:
        """Without a home of its own a project gets no `--home`, so that a later `init` takes effect."""
        if location.scope is Scope.USER or os.environ.get("AGENTHOOD_HOME"):
            return Launcher(PROGRAM, home.user_home())
        own = os.path.join(self.project, home.FOLDER)
        return Launcher(PROGRAM, own if os.path.isdir(own) else "")


def uninstaller(project: str) -> Planner:
    """Plans taking the wrappers of any release out of one file at a time."""
    matching = Matching(project)

    def planner(location: Location) -> Plan:
        document = files.read(location)
        plan, before = _start(location, document)
        for entry in list(entries(location, document.data)):
            if not entry.unwrapped()[0]:
                if wrappers.runs_agenthood(" ".join(entry.words)):
                    plan.left.append((entry, "it was set up by hand"))
            elif reason := matching.pins(entry, location):
                plan.left.append((entry, reason))
            else:
                _unwrap(document, entry)
        return _finish(plan, before, document)

    return planner


def check_program() -> None:
    """Wrappers that cannot start agenthood would measure nothing."""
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
        if files.replace(plan.location.path, plan.old, plan.new):
            return
        if (plan := planner(plan.location)).changes != shown:
            break
    raise Unusable("it was changed after the preview; run the command again")


def _start(location: Location, document: Document) -> tuple[Plan, list[list[str]]]:
    plan = Plan(location, document.text, secrets=secrets(location, document.data))
    return plan, [entry.words for entry in entries(location, document.data)]


def _finish(plan: Plan, before: list[list[str]], document: Document) -> Plan:
    plan.new = document.result()
    for words, entry in zip(before, entries(plan.location, document.data), strict=True):
        if words != entry.words:
            own_args = len(entry.unwrapped()[1]) - 1
            plan.changes.append(Change(entry.surface, entry.name, words, entry.words, own_args))
    if plan.changes:
        files.check_writable(plan.location.path)
    return plan


def _unwrap(document: Document, entry: Entry) -> None:
    wrapper, words = entry.unwrapped()
    if wrapper and entry.is_line:
        document.set_string(entry.path, entry.key, words[0])
    elif wrapper:
        document.pop_command(entry.path, wrapper.size, drop_args=wrapper.added_args)


def _wrap(document: Document, entry: Entry, location: Location, launcher: Launcher) -> None:
    if entry.surface == "server":
        words = wrappers.words_for("serve", entry.name, location, launcher, "args" not in entry.fields)
    else:
        name = str(entry.fields.get("name") or wrappers.hook_name(" ".join(entry.words)))
        words = wrappers.words_for("hook", name, location, launcher)
    if entry.is_line:
        document.set_string(entry.path, entry.key, wrappers.wrap_line(entry.words[0], words, location))
    else:
        document.push_command(entry.path, words)
