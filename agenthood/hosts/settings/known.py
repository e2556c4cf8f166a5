"""Entries that a host tells apart by their command, so that changing the command would change the host.

A user's entry applies in every project, so all the projects that the host remembers are looked at.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agenthood.hosts.extensions import plugins
from agenthood.hosts.registry import Host
from agenthood.hosts.settings import files, locations
from agenthood.hosts.settings.entries import Entry, entries, expanded
from agenthood.hosts.settings.locations import Location, Scope
from agenthood.hosts.settings.syntax import Unusable
from agenthood.hosts.settings.values import children

TRUSTED = "Codex trusts it by its command, and would skip it until you trust it again; --retrust wraps it"
_DISABLED = "it is switched off by its command, and a new command would switch it on"

Settings = dict[str, Any]


class Matching:
    """The hosts' rules about commands, read once from all their settings."""

    def __init__(self, project: str) -> None:
        self._settings: dict[Host, dict[str, Settings]] = defaultdict(dict)  # by the file's real path
        self._entries: dict[tuple[Host, str, str], list[tuple[str, Entry]]] = defaultdict(list)
        self._read(*locations.settings_files(project), *locations.policy_files())
        projects = {project, *self._remembered_projects()}
        for folder in projects:
            self._read(*locations.existing(locations.SETTINGS, folder, Scope.PROJECT))
        found = {plugin for folder in projects for plugin in plugins.enabled_plugins(folder, [])}
        self._plugin_servers = {
            expanded(entry.words, CLAUDE_PLUGIN_ROOT=plugin.folder): plugin.name
            for plugin in found
            for entry in plugins.entries_of(plugin.folder, [])
            if plugin.host is Host.CLAUDE_CODE and entry.surface == "server"
        }

    def pins(self, entry: Entry, location: Location) -> str | None:
        """Why the entry must keep the very command that it has now, wrapped or not."""
        if location.host is Host.CLAUDE_CODE and entry.surface == "server":
            for key in ("allowedMcpServers", "deniedMcpServers"):
                if expanded(entry.words) in self._listed(key):
                    return f"{key} lists it by its command"
        if location.host is Host.GEMINI and entry.surface == "hook" and not entry.fields.get("name"):
            sections = (*self._sections(Host.GEMINI, "hooksConfig"), *self._sections(Host.GEMINI, "hooks"))
            lists = (each["disabled"] for each in sections if isinstance(each.get("disabled"), list))
            return _DISABLED if any(line in each for each in lists for line in entry.words) else None
        return None

    def is_trusted(self, entry: Entry, location: Location) -> bool:
        """Whether Codex runs this hook because a person approved a hash of its command."""
        if location.host is not Host.CODEX or entry.surface != "hook":
            return False
        states = (
            each for hooks in self._sections(Host.CODEX, "hooks") for each in children(hooks.get("state"))
        )
        approved = (str(key).rsplit(":", 3)[0] for key, state in states if state.get("trusted_hash"))
        return os.path.realpath(location.path) in map(os.path.realpath, approved)

    def obstacle(self, entry: Entry, location: Location) -> str | None:
        """Why a bare entry must not get a wrapper."""
        host, path = location.host, os.path.realpath(location.path)
        others = [
            other.bare() for file, other in self._entries[host, entry.surface, entry.name] if file != path
        ]
        if reason := self.pins(entry, location):
            return reason
        if entry.surface == "hook":
            if host in (Host.CLAUDE_CODE, Host.GEMINI) and entry.words in (each.words for each in others):
                return "another settings file has it too; equal hooks run once, and it would run twice"
        elif host is Host.CLAUDE_CODE:
            if self._listed("allowedMcpServers"):
                return "allowedMcpServers admits servers by their command"
            if plugin := self._plugin_servers.get(expanded(entry.words)):
                return f"the plugin {plugin} has the same command, so a wrapped copy would run twice"
        elif host is Host.CODEX:
            if any("identity" in each for _, each in self._servers_of_codex()):
                return "requirements.toml admits servers by their command"
            layers = [each.fields for each in (entry, *others) if {"command", "args"} & each.fields.keys()]
            if layers[1:] and not all({"command", "args"} <= each.keys() for each in layers):
                return "Codex joins its command and args from two files"
        return None

    def _read(self, *found: Location) -> None:
        for location in found:
            path, known = os.path.realpath(location.path), self._settings[location.host]
            with suppress(Unusable):  # the host cannot read it either
                if path not in known:
                    known[path] = files.read(location).data
                    for entry in entries(location, known[path]):
                        self._entries[location.host, entry.surface, entry.name].append((path, entry))

    def _remembered_projects(self) -> list[str]:
        folders = (each for host in list(self._settings) for each in self._sections(host, "projects"))
        return [folder for each in folders for folder in each if os.path.isdir(folder)]

    def _sections(self, host: Host, key: str) -> Iterator[Settings]:
        return (each for _, each in children([data.get(key) for data in self._settings[host].values()]))

    def _servers_of_codex(self) -> Iterator[tuple[str, Settings]]:
        return (each for servers in self._sections(Host.CODEX, "mcp_servers") for each in children(servers))

    def _listed(self, key: str) -> set[tuple[str, ...]]:
        """The commands in one of Claude Code's lists of servers."""
        rules = (
            rule for data in self._settings[Host.CLAUDE_CODE].values() for _, rule in children(data.get(key))
        )
        return {
            expanded(rule["serverCommand"]) for rule in rules if isinstance(rule.get("serverCommand"), list)
        }
