"""The plugins that the user has installed: Claude Code's, and Gemini's extensions."""

import glob
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from agenthood.hosts.registry import Host
from agenthood.hosts.settings import files, locations, syntax
from agenthood.hosts.settings.entries import Entry, hooks_in, servers_in
from agenthood.hosts.settings.locations import Scope
from agenthood.hosts.settings.values import children

MANIFESTS = {
    ".claude-plugin/plugin.json": Host.CLAUDE_CODE,
    ".codex-plugin/plugin.json": Host.CODEX,
    ".cursor-plugin/plugin.json": Host.CURSOR,
    "gemini-extension.json": Host.GEMINI,
}


class Plugin(NamedTuple):
    """An installed plugin."""

    name: str
    host: Host
    scope: Scope
    folder: str


def entries_of(folder: str, problems: list[str]) -> Iterator[Entry]:
    """A plugin's MCP servers and hooks: in its manifests, in files that they name, and in the usual files."""
    found = manifests(folder, problems).values()
    for key, usual in (("mcpServers", (".mcp.json", "mcp.json")), ("hooks", ("hooks/hooks.json",))):
        declared = [each for manifest in found for each in _listed(manifest.get(key))]
        named = [os.path.normpath(os.path.join(folder, each)) for each in declared if isinstance(each, str)]
        problems += [
            f"{path}: the manifest names it, and it is missing" for path in named if not os.path.exists(path)
        ]
        paths = dict.fromkeys([*named, *(os.path.normpath(os.path.join(folder, each)) for each in usual)])
        for data in [*(each for _, each in children(declared)), *(_read(path, problems) for path in paths)]:
            holder = data if key in data else {key: data}  # the outer key is optional
            yield from hooks_in(holder) if key == "hooks" else servers_in(holder, (key,))


def manifests(folder: str, problems: list[str]) -> dict[Host, dict[str, Any]]:
    """A plugin's manifest for each host that it has one for."""
    paths = {host: os.path.join(folder, name) for name, host in MANIFESTS.items()}
    return {host: _read(path, problems) for host, path in paths.items() if os.path.exists(path)}


def enabled_plugins(project: str, problems: list[str]) -> Iterator[Plugin]:
    """The plugins that a host started in `project` would load."""
    yield from _claude_plugins(project, problems)
    extensions = os.path.join(locations.user_folder("gemini"), ".gemini", "extensions")
    for manifest in sorted(glob.glob(os.path.join(glob.escape(extensions), "*", "gemini-extension.json"))):
        folder = os.path.dirname(manifest)
        yield Plugin(os.path.basename(folder), Host.GEMINI, Scope.USER, folder)


def _claude_plugins(project: str, problems: list[str]) -> Iterator[Plugin]:
    index = _read(
        os.path.join(locations.user_folder("claude"), "plugins", "installed_plugins.json"), problems
    )
    if not isinstance(plugins := index.get("plugins"), dict):
        return
    switches: dict[str, Any] = {}
    for location in locations.settings_files(project):
        if location.host is Host.CLAUDE_CODE and "hooks" in location.holds:
            for _, section in children([_read(location.path, problems).get("enabledPlugins")]):
                switches.update(section)
    for name, copies in plugins.items():
        for _, copy in children(_listed(copies)):
            owner, folder = copy.get("projectPath"), copy.get("installPath")
            here = not owner or os.path.realpath(str(owner)) == os.path.realpath(project)
            if here and isinstance(folder, str) and switches.get(name) is not False:
                scope = Scope.PROJECT if owner else Scope.USER
                yield Plugin(name.partition("@")[0], Host.CLAUDE_CODE, scope, folder)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read(path: str, problems: list[str]) -> dict[str, Any]:
    try:
        return syntax.JSON.parse(files.read_text(path)) if os.path.exists(path) else {}
    except syntax.Unusable as error:
        problems.append(f"{path}: {error}")
        return {}
