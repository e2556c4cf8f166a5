"""Find what adds to a model's context: of the user, a project, a plugin or any path."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from agenthood.errors import AgenthoodError
from agenthood.formats.values import listed
from agenthood.hosts.extensions import instructions, plugins
from agenthood.hosts.extensions.walk import files_under
from agenthood.hosts.paths import find
from agenthood.hosts.registry import WITH_SETTINGS, Host
from agenthood.hosts.settings import files, locations
from agenthood.hosts.settings.entries import Entry, entries
from agenthood.hosts.settings.locations import Scope
from agenthood.hosts.settings.syntax import Unusable

SKILL_FILE = "SKILL.md"
_PLUGIN_FOLDERS = {"skills": "skill", "commands": "command", "agents": "subagent"}
_FOLDER_NAMES = {**_PLUGIN_FOLDERS, "prompts": "command"}
_INSTRUCTIONS = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", "instructions.md", ".mdc")
_ENDINGS = (".prompt.md", ".agent.md", ".md", ".toml")


class Origin(NamedTuple):
    """Who loads something, and where it comes from."""

    hosts: tuple[Host, ...] = ()
    scope: Scope | None = None
    plugin: str | None = None


@dataclass
class Extension:
    """An instruction file, command, skill or subagent."""

    surface: str
    name: str
    file: str
    origin: Origin


class Program(NamedTuple):
    """An MCP server or a hook, without any wrapper."""

    entry: Entry
    origin: Origin
    folder: str  # of its plugin or project


@dataclass
class Search:
    """What has been found so far. A file that is reached twice, by two hosts or a link, is found once."""

    found: dict[str, Extension] = field(default_factory=dict)
    programs: dict[object, Program] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def everywhere(self) -> None:
        """Add all that a host would load if it were started here."""
        project = locations.project_root()
        self._folders_of_hosts(project, Scope.USER)
        self._folders_of_hosts(project, Scope.PROJECT)
        self._instructions(project, Scope.USER)
        for folder in locations.folders_up_to_repository():
            self._instructions(folder, Scope.PROJECT)
        self._settings(project, Scope.USER)
        self._settings(project, Scope.PROJECT)
        for host in WITH_SETTINGS:
            for plugin in host.settings.plugins(project, self.problems):
                self._plugin(plugin.folder, Origin((host,), plugin.scope, plugin.name))
        if plugins.manifests(project, []):
            self._plugin(project, Origin(scope=Scope.PROJECT))

    def path(self, path: str) -> None:
        """Add what a path holds. It may be a project, a marketplace, a plugin or any part of one."""
        path = os.path.abspath(os.path.expanduser(path))
        if os.path.isfile(path):
            self._file(path)
        elif not os.path.isdir(path):
            raise AgenthoodError(f"{path} is not a file or folder")
        elif os.path.isfile(os.path.join(path, SKILL_FILE)):
            self._folder(path, "skill", Origin())
        elif not self._layouts(path):
            self._folder(path, _surface_of(path) or "skill", Origin())

    def _layouts(self, path: str) -> bool:
        """Add a project, a plugin or a marketplace of plugins. False if the folder is none of these."""
        is_project = self._folders_of_hosts(path, Scope.PROJECT)
        inner = find(path, "plugins", "*")
        roots = [folder for folder in (path, *sorted(inner)) if plugins.manifests(folder, [])]
        has_folders = any(
            os.path.exists(os.path.join(path, name)) for name in (*_FOLDER_NAMES, "hooks/hooks.json")
        )
        if has_folders and path not in roots:
            if is_project:  # a project's own `agents` and `commands` are its source code
                self._folder(os.path.join(path, "skills"), "skill", Origin())
            else:  # a manifest is optional
                roots.append(path)
                self._folder(os.path.join(path, "prompts"), "command", Origin())
        for folder in roots:
            self._plugin(folder, Origin())
        if not plugins.manifests(path, []):  # a plugin's own CLAUDE.md is for those who work on it
            self._instructions(path, Scope.PROJECT)
            self._settings(path, Scope.PROJECT)
        return is_project or bool(roots)

    def _folders_of_hosts(self, project: str, scope: Scope) -> bool:
        """Add the skills, commands and subagents in the hosts' own folders. False if there is no folder."""
        folders = [
            (location.host, location.path, *holds.partition(":")[::2])
            for location in locations.existing("folders", project, scope)
            for holds in location.holds
        ]
        firsts: dict[tuple[Host, str], str] = {}  # each host's first skill of each name
        for host, folder, surface, ending in folders:
            for name, file in self._list(folder, surface, (ending,)):
                is_later = surface == "skill" and firsts.setdefault((host, name), file) != file
                if not (is_later and host.settings.first_skill_wins):
                    self._add(Extension(surface, name, file, Origin((host,), scope)))
        return bool(folders)

    def _instructions(self, project: str, scope: Scope) -> None:
        for host, _, path, holds in locations.existing("instructions", project, scope):
            if "overridden" in holds and os.path.exists(path.removesuffix(".md") + ".override.md"):
                continue
            found, hops = [path], instructions.MAX_IMPORT_DEPTH if "imports" in holds else 0
            if os.path.isdir(path):
                found = sorted(each for each in files_under(path, self.problems) if each.endswith(holds[:1]))
            for file in found:
                self._instruction(file, Origin((host,), scope), hops)

    def _instruction(self, file: str, origin: Origin, hops: int = instructions.MAX_IMPORT_DEPTH) -> None:
        """Add the file, and those that it imports in up to `hops` steps."""
        known = self.found.get(os.path.realpath(file))
        if known and set(origin.hosts) <= set(known.origin.hosts):
            return
        self._add(Extension("instructions", os.path.basename(file), file, origin))
        with suppress(Unusable):  # this is reported when the file is counted
            for imported in instructions.imports(file, files.read_text(file)) if hops else ():
                self._instruction(imported, origin, hops - 1)

    def _settings(self, project: str, scope: Scope) -> None:
        for location in locations.existing("files", project, scope):
            try:
                for entry in entries(location, files.read(location).data):
                    if entry.only_in in ("", project):
                        self._program(entry, Origin((location.host,), scope), project)
            except Unusable as error:
                self.problems.append(f"{location.path}: {error}")

    def _program(self, entry: Entry, origin: Origin, folder: str) -> None:
        entry = entry.bare()
        if entry.fields.get("enabled") is not False and not entry.fields.get("disabled"):
            key = (entry.surface, entry.name, *entry.words, folder)
            first = self.programs.setdefault(key, Program(entry, origin, folder))
            self.programs[key] = first._replace(origin=_joined(first.origin, origin))

    def _plugin(self, folder: str, origin: Origin) -> None:
        manifests = plugins.manifests(folder, self.problems)
        name = next((str(each["name"]) for each in manifests.values() if "name" in each), None)
        origin = Origin(origin.hosts or tuple(manifests), origin.scope, origin.plugin or name)
        for entry in plugins.entries_of(folder, self.problems):
            self._program(entry, origin, folder)
        for host, manifest in manifests.items():
            for each in host.settings.plugin_instructions(manifest):
                if os.path.isfile(file := os.path.join(folder, str(each))):
                    self._instruction(file, origin._replace(hosts=(host,)))
        for key, surface in _PLUGIN_FOLDERS.items():
            declared = [each for manifest in manifests.values() for each in listed(manifest.get(key))]
            for path in (key, *declared):
                if path and isinstance(path, str):
                    self._folder(os.path.normpath(os.path.join(folder, path)), surface, origin)

    def _folder(self, folder: str, surface: str, origin: Origin) -> None:
        for name, file in self._list(folder, surface, _ENDINGS):
            self._add(Extension(surface, name, file, origin))

    def _file(self, file: str) -> None:
        if file.endswith(_INSTRUCTIONS):
            self._instruction(file, Origin())
            return
        if os.path.basename(file) == SKILL_FILE:
            surface = "skill"
        elif file.endswith(_ENDINGS):
            surface = "subagent" if file.endswith(".agent.md") else _surface_of(file) or "command"
        else:
            raise AgenthoodError(f"{file} is no command, skill or subagent; those are .md or .toml files")
        if surface == "skill" and os.path.basename(file) != SKILL_FILE:
            raise AgenthoodError(f"{file} is a skill's resource; give the skill's folder")
        self._folder(file, surface, Origin())

    def _list(self, path: str, surface: str, endings: tuple[str, ...]) -> Iterable[tuple[str, str]]:
        """Names and files. A command in a subfolder is `folder:name`, as hosts show it."""
        marker = SKILL_FILE if surface == "skill" else None
        if os.path.isdir(path):
            root, found = path, sorted(files_under(path, self.problems, marker))
        else:
            root, found = os.path.dirname(path), [path] if os.path.isfile(path) else []
        for file in found:
            base = os.path.basename(file)
            if marker:
                if base == marker:
                    yield os.path.basename(os.path.dirname(file)), file
            elif base.endswith(endings) and base[0] != "." and (surface, base) != ("subagent", "README.md"):
                ending = next(ending for ending in _ENDINGS if base.endswith(ending))
                yield os.path.relpath(file, root).removesuffix(ending).replace(os.sep, ":"), file

    def _add(self, extension: Extension) -> None:
        first = self.found.setdefault(os.path.realpath(extension.file), extension)
        first.origin = _joined(first.origin, extension.origin)


def _joined(first: Origin, second: Origin) -> Origin:
    return first._replace(hosts=tuple(dict.fromkeys((*first.hosts, *second.hosts))))


def _surface_of(path: str) -> str | None:
    """The kind of extension that a path holds, by its own name or that of a folder up to two above it."""
    names = path.split(os.sep)[:-4:-1]
    return next((_FOLDER_NAMES[name] for name in names if name in _FOLDER_NAMES), None)
