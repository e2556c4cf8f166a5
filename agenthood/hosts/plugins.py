"""The plugins that the user has installed: Claude Code's, and Gemini's extensions."""

import glob
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from agenthood.hosts import files, places, syntax
from agenthood.hosts.entries import children
from agenthood.hosts.places import Scope
from agenthood.hosts.registry import Host

MANIFESTS = {
    ".claude-plugin/plugin.json": Host.CLAUDE_CODE,
    ".codex-plugin/plugin.json": Host.CODEX,
    ".cursor-plugin/plugin.json": Host.CURSOR,
    "gemini-extension.json": Host.GEMINI,
}


class Plugin(NamedTuple):
    name: str
    host: Host
    scope: Scope
    folder: str

    @property
    def has_runtime(self) -> bool:
        """Whether it brings MCP servers or hooks."""
        found = manifests(self.folder, []).values()
        declared = any("mcpServers" in each or "hooks" in each for each in found)
        paths = (os.path.join(self.folder, name) for name in (".mcp.json", "hooks/hooks.json"))
        return declared or any(map(os.path.exists, paths))


def manifests(folder: str, problems: list[str]) -> dict[Host, dict[str, Any]]:
    paths = {host: os.path.join(folder, name) for name, host in MANIFESTS.items()}
    return {host: _read(path, problems) for host, path in paths.items() if os.path.exists(path)}


def enabled_plugins(project: str, problems: list[str]) -> Iterator[Plugin]:
    yield from _claude_plugins(project, problems)
    extensions = os.path.join(places.user_folder("gemini"), ".gemini", "extensions")
    for manifest in sorted(glob.glob(os.path.join(glob.escape(extensions), "*", "gemini-extension.json"))):
        folder = os.path.dirname(manifest)
        yield Plugin(os.path.basename(folder), Host.GEMINI, Scope.USER, folder)


def _claude_plugins(project: str, problems: list[str]) -> Iterator[Plugin]:
    index = _read(os.path.join(places.user_folder("claude"), "plugins", "installed_plugins.json"), problems)
    if not isinstance(plugins := index.get("plugins"), dict):
        return
    switches: dict[str, Any] = {}
    for place in places.settings_files(project):
        if place.host is Host.CLAUDE_CODE and "hooks" in place.holds:
            for _, section in children([_read(place.path, problems).get("enabledPlugins")]):
                switches.update(section)
    for name, copies in plugins.items():
        for _, copy in children(copies if isinstance(copies, list) else [copies]):
            owner, folder = copy.get("projectPath"), copy.get("installPath")
            here = not owner or os.path.realpath(str(owner)) == os.path.realpath(project)
            if here and isinstance(folder, str) and switches.get(name) is not False:
                scope = Scope.PROJECT if owner else Scope.USER
                yield Plugin(name.partition("@")[0], Host.CLAUDE_CODE, scope, folder)


def _read(path: str, problems: list[str]) -> dict[str, Any]:
    try:
        return syntax.JSON.parse(files.read_text(path)) if os.path.exists(path) else {}
    except syntax.Unusable as error:
        problems.append(f"{path}: {error}")
        return {}
