"""Read a plugin's manifests, MCP servers and hooks."""

import os
from collections.abc import Iterator
from typing import Any

from agenthood.formats.values import children, listed
from agenthood.hosts.registry import WITH_SETTINGS, Host
from agenthood.hosts.settings import files, syntax
from agenthood.hosts.settings.entries import Entry, hooks_in, servers_in


def entries_of(folder: str, problems: list[str]) -> Iterator[Entry]:
    """A plugin's MCP servers and hooks: in its manifests, in files that they name, and in the usual files."""
    found = manifests(folder, problems).values()
    for key, usual in (("mcpServers", (".mcp.json", "mcp.json")), ("hooks", ("hooks/hooks.json",))):
        declared = [each for manifest in found for each in listed(manifest.get(key))]
        named = [os.path.normpath(os.path.join(folder, each)) for each in declared if isinstance(each, str)]
        problems += [
            f"{path}: the manifest names it, and it is missing" for path in named if not os.path.exists(path)
        ]
        paths = dict.fromkeys([*named, *(os.path.normpath(os.path.join(folder, each)) for each in usual)])
        inline = [each for _, each in children(declared)]
        for data in inline + [read_json(path, problems) for path in paths]:
            holder = data if key in data else {key: data}  # the outer key is optional
            yield from hooks_in(holder) if key == "hooks" else servers_in(holder, (key,))


def manifests(folder: str, problems: list[str]) -> dict[Host, dict[str, Any]]:
    """A plugin's manifest for each host that it has one for."""
    names = {host: host.settings.manifest for host in WITH_SETTINGS}
    paths = {host: os.path.join(folder, name) for host, name in names.items() if name}
    return {host: read_json(path, problems) for host, path in paths.items() if os.path.exists(path)}


def read_json(path: str, problems: list[str]) -> dict[str, Any]:
    """A file's object. It is empty if the file is missing, or has a problem."""
    try:
        return syntax.JSON.parse(files.read_text(path)) if os.path.exists(path) else {}
    except syntax.Unusable as error:
        problems.append(f"{path}: {error}")
        return {}
