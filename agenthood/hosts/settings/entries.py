"""The MCP servers and hooks in a settings file, and what stands in the way of wrapping one."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from agenthood.formats.values import children
from agenthood.hosts.settings import wrappers
from agenthood.hosts.settings.document import Path
from agenthood.hosts.settings.locations import Location

_LINE_KEYS = ("command", "bash", "linux", "osx")  # VS Code takes a line per system
_DROPPED = re.compile(r"DYLD_|\d|.*\W", re.ASCII)  # names that macOS's /bin/sh, or dash, drops
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_OTHER_SHELLS = ("fish", "nu", "csh", "tcsh", "xonsh", "elvish")


@dataclass(frozen=True)
class Entry:
    """One MCP server or hook in a settings file."""

    surface: str  # "server" or "hook"
    name: str  # of the server, or of the hook's event
    path: Path
    fields: dict[str, Any]
    key: str = "command"
    only_in: str = ""  # the project that it is for, if it is in the user's file and not for all

    @property
    def is_line(self) -> bool:
        """A hook is a shell line unless it has `args`."""
        return self.surface == "hook" and "args" not in self.fields

    @property
    def words(self) -> list[str]:
        """The program and its arguments, or the one line. Empty if they are not all text."""
        command, args = self.fields.get(self.key), self.fields.get("args", [])
        words = [command, *args] if command and isinstance(args, list) else []
        return words if all(isinstance(word, str) for word in words) else []

    def unwrapped(self) -> tuple[wrappers.Wrapper | None, list[str]]:
        """The wrapper that `install` put here, if any, and the words without it."""
        words = self.words
        if self.is_line:
            found = wrappers.read_line(words[0]) if words else None
            return (found[0], [found[1]]) if found else (None, words)
        wrapper = wrappers.read_words(words)
        return (wrapper, words[wrapper.size :]) if wrapper and words[wrapper.size :] else (None, words)

    def bare(self) -> "Entry":
        """The entry as it would be without its wrapper."""
        wrapper, words = self.unwrapped()
        if not wrapper:
            return self
        fields = {**self.fields, self.key: words[0], "args": words[1:]}
        if self.is_line or (wrapper.added_args and not words[1:]):
            del fields["args"]
        return replace(self, fields=fields)


def entries(location: Location, data: dict[str, Any]) -> Iterator[Entry]:
    """The servers and hooks in a parsed settings file."""
    for key in location.holds:
        yield from hooks_in(data) if key == "hooks" else location.host.settings.servers(data, key)


def obstacle(entry: Entry, location: Location) -> str | None:
    """Why the entry, taken by itself, cannot be wrapped."""
    fields, words = entry.fields, entry.words
    kind = fields.get("type") or ("command" if entry.surface == "hook" else "stdio")
    if entry.surface == "hook" and kind != "command":
        return f"its type is {kind}, so it runs no command"
    if entry.surface == "server" and (kind != "stdio" or {"url", "httpUrl", "serverUrl"} & fields.keys()):
        if {"oauth", "auth", "oauth_resource", "authProviderType"} & fields.keys():
            return "it is remote and signs in with OAuth, so it cannot go behind `agenthood serve --url`"
        return "it is remote; `agenthood serve --url` can measure it, but cannot if it signs in with OAuth"
    if not words:
        return "it has no command for this system, or arguments that are not text"
    if wrappers.runs_agenthood(" ".join(words)):
        return "it already runs agenthood, set up by hand"
    if fields.get("sandboxEnabled"):
        return "its sandbox would keep agenthood from recording"
    if any(_DROPPED.match(name) for _, env in children([fields.get("env")]) for name in env):
        return "its env has a name that a shell would drop"
    if entry.is_line:
        return _line_obstacle(entry, location)
    if entry.surface == "hook" and (not location.host.settings.reads_hook_args or entry.key != "command"):
        return "it has args, which only Claude Code is known to read"
    if entry.surface == "server" and _has_arguments(words[0]):
        return "its command seems to hold arguments; move them to args"
    return None


def secrets(location: Location, data: dict[str, Any]) -> set[str]:
    """The values in the file's `env` and `headers` that are long enough to be a key."""
    holders = [data, *(entry.fields for entry in entries(location, data))]
    sections = children([holder.get(key) for holder in holders for key in ("env", "headers", "http_headers")])
    return {
        word for _, each in sections for value in each.values() for word in str(value).split() if word[7:]
    }


def expanded(words: list[Any], **more: str) -> tuple[str, ...]:
    """Words as Claude Code reads them, with `${NAME}` and `${NAME:-default}` filled in."""

    def value(match: re.Match[str]) -> str:
        return more.get(match[1]) or os.environ.get(match[1], match[0] if match[2] is None else match[2])

    return tuple(_VARIABLE.sub(value, str(word)) for word in words)


def servers_in(holder: dict[str, Any], path: tuple[str, ...], only_in: str = "") -> Iterator[Entry]:
    """The servers under the last key of `path`."""
    for name, fields in children(holder.get(path[-1])):
        yield Entry("server", str(name), (*path, name), fields, only_in=only_in)


def hooks_in(data: dict[str, Any]) -> Iterator[Entry]:
    """The hooks under the key `hooks`, in groups or not."""
    events = data.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for at, group in children(groups) if isinstance(groups, list) else ():
            path = ("hooks", event, at)
            grouped = [((*path, "hooks", inner), hook) for inner, hook in children(group.get("hooks"))]
            for where, hook in grouped if "hooks" in group else [(path, group)]:
                for key in [key for key in _LINE_KEYS if key in hook] or ["command"]:
                    yield Entry("hook", event, where, hook, key)


def _line_obstacle(entry: Entry, location: Location) -> str | None:
    if os.name == "nt" or entry.fields.get("shell") == "powershell":
        return "only lines for a POSIX shell can be wrapped"
    shell = os.path.basename(os.environ.get("SHELL", ""))
    if location.host.settings.uses_login_shell and shell in _OTHER_SHELLS:
        return f"the host may run it with your shell, {shell}, which is not a POSIX shell"
    return None


def _has_arguments(command: str) -> bool:
    """Whether `command` is a program with arguments, which Cursor accepts, and not a path with spaces."""
    first, *rest = command.split() or [""]
    return (
        bool(rest) and not os.path.exists(command) and (os.path.isfile(first) or not os.path.dirname(first))
    )
