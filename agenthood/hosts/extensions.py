"""Find commands, skills and subagents: of the user, a project, a plugin or any path."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from agenthood.errors import AgenthoodError
from agenthood.hosts import locations, plugins
from agenthood.hosts.locations import Scope
from agenthood.hosts.registry import Host
from agenthood.hosts.walk import files_under

SKILL_FILE = "SKILL.md"
_PLUGIN_FOLDERS = {"skills": "skill", "commands": "command", "agents": "subagent"}
_FOLDER_NAMES = {**_PLUGIN_FOLDERS, "prompts": "command"}
_ENDINGS = (".prompt.md", ".agent.md", ".md", ".toml")


class Origin(NamedTuple):
    hosts: tuple[Host, ...] = ()
    scope: Scope | None = None
    plugin: str | None = None


@dataclass
class Extension:
    surface: str
    name: str
    file: str
    origin: Origin


@dataclass
class Search:
    """A file that several hosts read, or that is linked into several folders, is found once."""

    found: dict[str, Extension] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def everywhere(self) -> None:
        """What a host started here would load."""
        project = locations.project_root()
        self._hosts(project, Scope.USER)
        self._hosts(project, Scope.PROJECT)
        for plugin in plugins.enabled_plugins(project, self.problems):
            self._plugin(plugin.folder, Origin((plugin.host,), plugin.scope, plugin.name))
        if plugins.manifests(project, []):
            self._plugin(project, Origin(scope=Scope.PROJECT))

    def path(self, path: str) -> None:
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
        """A project, a plugin, or a marketplace of plugins. False if the folder is none of these."""
        is_project = self._hosts(path, Scope.PROJECT)
        inner = glob.glob(os.path.join(glob.escape(path), "plugins", "*"))
        roots = [folder for folder in (path, *sorted(inner)) if plugins.manifests(folder, [])]
        has_folders = any(os.path.isdir(os.path.join(path, name)) for name in _FOLDER_NAMES)
        if has_folders and path not in roots:
            if is_project:  # a project's own `agents` and `commands` are its source code
                self._folder(os.path.join(path, "skills"), "skill", Origin())
            else:  # a manifest is optional
                roots.append(path)
                self._folder(os.path.join(path, "prompts"), "command", Origin())
        for folder in roots:
            self._plugin(folder, Origin())
        return is_project or bool(roots)

    def _hosts(self, project: str, scope: Scope) -> bool:
        folders = [
            (location.host, location.path, *holds.partition(":")[::2])
            for location in locations.existing(locations.FOLDERS, project, scope)
            for holds in location.holds
        ]
        gemini_skills = set()  # of two with one name, Gemini loads the first
        for host, folder, surface, ending in folders:
            for name, file in self._list(folder, surface, (ending,)):
                if (host, surface) == (Host.GEMINI, "skill"):
                    if name in gemini_skills:
                        continue
                    gemini_skills.add(name)
                self._add(Extension(surface, name, file, Origin((host,), scope)))
        return bool(folders)

    def _plugin(self, folder: str, origin: Origin) -> None:
        manifests = plugins.manifests(folder, self.problems)
        name = next((str(each["name"]) for each in manifests.values() if "name" in each), None)
        origin = Origin(origin.hosts or tuple(manifests), origin.scope, origin.plugin or name)
        for key, surface in _PLUGIN_FOLDERS.items():
            paths = [key]
            for declared in (manifest.get(key) for manifest in manifests.values()):
                paths += declared if isinstance(declared, list) else [declared] if declared else []
            for path in paths:
                if isinstance(path, str):
                    self._folder(os.path.normpath(os.path.join(folder, path)), surface, origin)

    def _folder(self, folder: str, surface: str, origin: Origin) -> None:
        for name, file in self._list(folder, surface, _ENDINGS):
            self._add(Extension(surface, name, file, origin))

    def _file(self, file: str) -> None:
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
            root, files = path, sorted(files_under(path, self.problems, marker))
        else:
            root, files = os.path.dirname(path), [path] if os.path.isfile(path) else []
        for file in files:
            base = os.path.basename(file)
            if marker:
                if base == marker:
                    yield os.path.basename(os.path.dirname(file)), file
            elif base.endswith(endings) and base[0] != "." and (surface, base) != ("subagent", "README.md"):
                ending = next(ending for ending in _ENDINGS if base.endswith(ending))
                yield os.path.relpath(file, root).removesuffix(ending).replace(os.sep, ":"), file

    def _add(self, extension: Extension) -> None:
        first = self.found.setdefault(os.path.realpath(extension.file), extension)
        hosts = dict.fromkeys((*first.origin.hosts, *extension.origin.hosts))
        first.origin = first.origin._replace(hosts=tuple(hosts))


def _surface_of(path: str) -> str | None:
    """By the name of the folder itself, or of one of the two above it."""
    names = path.split(os.sep)[:-4:-1]
    return next((_FOLDER_NAMES[name] for name in names if name in _FOLDER_NAMES), None)
