"""The MCP servers and hooks in a settings file, and what stands in the way of wrapping one."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agenthood.hosts import wrappers
from agenthood.hosts.document import Path
from agenthood.hosts.places import Place
from agenthood.hosts.registry import Host

_LINE_KEYS = ("command", "bash", "linux", "osx")  # VS Code takes a line per system
_OTHER_SHELLS = ("fish", "nu", "csh", "tcsh", "xonsh", "elvish")


@dataclass(frozen=True)
class Entry:
    surface: str  # "server" or "hook"
    name: str  # of the server, or of the hook's event
    path: Path
    fields: dict[str, Any]
    key: str = "command"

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


def entries(place: Place, data: dict[str, Any]) -> Iterator[Entry]:
    for key in place.holds:
        if key == "hooks":
            yield from _hooks(data)
            continue
        yield from _servers(data, (key,))
        if place.host is Host.CLAUDE_CODE:  # a project's private servers are in the user's file
            for folder, project in children(data.get("projects")):
                yield from _servers(project, ("projects", folder, key))


def obstacle(entry: Entry, place: Place, data: dict[str, Any]) -> str | None:
    fields, words = entry.fields, entry.words
    kind = fields.get("type") or ("command" if entry.surface == "hook" else "stdio")
    if entry.surface == "hook" and kind != "command":
        return f"its type is {kind}, so it runs no command"
    if entry.surface == "server" and (kind != "stdio" or {"url", "httpUrl", "serverUrl"} & fields.keys()):
        return "it is remote; measure it with `agenthood serve --url`"
    if not words:
        return "it has no command for this system, or arguments that are not text"
    if wrappers.runs_agenthood(" ".join(words)):
        return "it already runs agenthood, set up by hand"
    if fields.get("sandboxEnabled"):
        return "its sandbox would keep agenthood from recording"
    if entry.is_line:
        return _line_obstacle(entry, place, data)
    if entry.surface == "hook" and (place.host is not Host.CLAUDE_CODE or entry.key != "command"):
        return "it has args, which only Claude Code is known to read"
    if entry.surface == "server" and _has_arguments(words[0]):
        return "its command seems to hold arguments; move them to args"
    return None


def secrets(place: Place, data: dict[str, Any]) -> set[str]:
    """The values in the file's `env` and `headers` that are long enough to be a key."""
    holders = [data, *(entry.fields for entry in entries(place, data))]
    sections = children([holder.get(key) for holder in holders for key in ("env", "headers", "http_headers")])
    return {
        word for _, each in sections for value in each.values() for word in str(value).split() if word[7:]
    }


def children(value: Any) -> list[tuple[Any, dict[str, Any]]]:
    """The objects in an object or a list. Settings can hold anything anywhere."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(key, child) for key, child in pairs if isinstance(child, dict)]


def _servers(holder: dict[str, Any], path: tuple[str, ...]) -> Iterator[Entry]:
    for name, fields in children(holder.get(path[-1])):
        yield Entry("server", str(name), (*path, name), fields)


def _hooks(data: dict[str, Any]) -> Iterator[Entry]:
    events = data.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for at, group in children(groups) if isinstance(groups, list) else ():
            path = ("hooks", event, at)
            grouped = [((*path, "hooks", inner), hook) for inner, hook in children(group.get("hooks"))]
            for place, hook in grouped if "hooks" in group else [(path, group)]:
                for key in [key for key in _LINE_KEYS if key in hook] or ["command"]:
                    yield Entry("hook", event, place, hook, key)


def _line_obstacle(entry: Entry, place: Place, data: dict[str, Any]) -> str | None:
    if os.name == "nt" or entry.fields.get("shell") == "powershell":
        return "only lines for a POSIX shell can be wrapped"
    shell = os.path.basename(os.environ.get("SHELL", ""))
    if place.host in (Host.CODEX, Host.CURSOR) and shell in _OTHER_SHELLS:
        return f"the host may run it with your shell, {shell}, which is not a POSIX shell"
    for _, section in children([data.get("hooksConfig"), data.get("hooks")]):
        if isinstance(disabled := section.get("disabled"), list) and entry.words[0] in disabled:
            return "it is switched off by its command, and a new command would switch it on"
    return None


def _has_arguments(command: str) -> bool:
    """Cursor splits such a command by itself. A program's path may have spaces too."""
    first, *rest = command.split() or [""]
    return (
        bool(rest) and not os.path.exists(command) and (os.path.isfile(first) or not os.path.dirname(first))
    )
