"""All of one host's settings files, read once. Whether an entry can be wrapped may depend on any of them."""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

from agenthood.formats.values import children
from agenthood.hosts.registry import Host
from agenthood.hosts.settings import files
from agenthood.hosts.settings.entries import Entry, entries
from agenthood.hosts.settings.locations import Location, Scope, existing
from agenthood.hosts.settings.syntax import Unusable


class AllSettings:
    """The user's files, an administrator's, and those of every project that the host remembers.

    A user's entry applies in every project, so any of them may stand in the way of wrapping it.
    """

    def __init__(self, host: Host, project: str) -> None:
        self.files: dict[str, dict[str, Any]] = {}  # parsed, by their real paths
        self._entries: dict[tuple[str, str], list[tuple[str, Entry]]] = defaultdict(list)
        for table in ("files", "policies"):
            self._read(existing(table, project, Scope.USER, [host]))
        remembered = (folder for section in self.sections("projects") for folder in section)
        self.projects = {project, *filter(os.path.isdir, remembered)}
        for folder in self.projects:
            self._read(existing("files", folder, Scope.PROJECT, [host]))

    def sections(self, key: str) -> list[dict[str, Any]]:
        """The object under a key, from each file that has one."""
        return [each for _, each in children([data.get(key) for data in self.files.values()])]

    def namesakes(self, entry: Entry, location: Location) -> list[Entry]:
        """The entries of the same name in the other files, without their wrappers."""
        own = os.path.realpath(location.path)
        return [namesake.bare() for path, namesake in self._entries[entry.surface, entry.name] if path != own]

    def _read(self, found: list[Location]) -> None:
        for location in found:
            if (path := os.path.realpath(location.path)) not in self.files:
                with suppress(Unusable):  # the host cannot read it either
                    self.files[path] = files.read(location).data
                    for entry in entries(location, self.files[path]):
                        self._entries[entry.surface, entry.name].append((path, entry))
