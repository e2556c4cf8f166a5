"""Where coding agents keep their files, on each system."""

import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from glob import escape, glob

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_REMOTE = (".vscode-server", ".vscode-server-insiders", ".cursor-server")  # over SSH, in WSL or a container
# While a host's logs are being listed: each folder that it searches, with a name for that folder.
searched = ContextVar[list[tuple[str, str]]]("searched")


def chosen(variable: str, default: str) -> str:
    """The folder that a variable names, else the default."""
    return os.path.expanduser(os.environ.get(variable) or default)


def roots(variable: str, *defaults: str) -> list[str]:
    """The folders that a variable lists, else the defaults. A comma may also be part of one name."""
    value = os.environ.get(variable, "").strip()
    listed = [value] if os.path.isdir(value) else [part.strip() for part in value.split(",") if part.strip()]
    folders = list(dict.fromkeys(os.path.realpath(os.path.expanduser(each)) for each in listed or defaults))
    searched.get([]).extend((folder, folder) for folder in folders)
    if not listed:  # a default that is found by a pattern, and later deleted, is still one of the defaults
        searched.get([]).extend((folder, variable) for folder in folders)
    return folders


def search(path: str) -> str:
    """Note a folder or a file as one that is searched. Its logs count only for as long as it is."""
    searched.get([]).extend((each, os.path.realpath(path)) for each in {path, os.path.realpath(path)})
    return path


def data_home() -> str:
    """The XDG folder for data, which many hosts use on every system."""
    return search(chosen("XDG_DATA_HOME", "~/.local/share"))


def config_home() -> str:
    """The XDG folder for settings."""
    return chosen("XDG_CONFIG_HOME", "~/.config")


def application_data() -> tuple[str, str, str]:
    """Where desktop programs keep their data, on Linux, macOS and Windows."""
    macos = os.path.expanduser("~/Library/Application Support")
    return config_home(), macos, chosen("APPDATA", "~/AppData/Roaming")


def local_application_data() -> str:
    """Where programs on Windows keep the data that does not follow a user to other machines."""
    return chosen("LOCALAPPDATA", "~/AppData/Local")


def by_system(linux: str, macos: str, windows: str) -> str:
    """The one of three paths that is for this system."""
    return {"darwin": macos, "win32": windows}.get(sys.platform, linux)


def managed(linux: str, macos: str, windows: str) -> str:
    """An administrator's folder. `AGENTHOOD_SYSTEM_ROOT` is put before it."""
    return os.environ.get("AGENTHOOD_SYSTEM_ROOT", "") + by_system(linux, macos, windows)


def find(folder: str, *pattern: str) -> list[str]:
    """The paths under a folder that match a pattern. The folder's own name is no pattern."""
    return glob(os.path.join(escape(folder), *pattern))


def in_editors(*patterns: str) -> Iterator[str]:
    """The paths that match under the `User` folder of VS Code, and of each editor that is made from it."""
    local = [f"{apps}/{name}" for apps in application_data() for name in _EDITORS]
    remote = [os.path.expanduser(f"~/{name}/data") for name in _REMOTE]
    for folder in filter(os.path.isdir, dict.fromkeys(local + remote)):
        for pattern in patterns:
            yield from find(folder, "User", pattern)


def above(path: str, levels: int) -> str:
    """The folder that many levels up: 1 is the file's own."""
    return os.path.normpath(os.path.join(path, *[os.pardir] * levels))
