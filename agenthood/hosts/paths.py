"""Where VS Code and the editors made from it keep their data, on each system."""

import os
from collections.abc import Iterator
from glob import escape, glob

from agenthood.hosts.logs.readers import application_data

_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_REMOTE = (".vscode-server", ".vscode-server-insiders", ".cursor-server")  # over SSH, in WSL or a container


def in_editors(*patterns: str) -> Iterator[str]:
    """The paths that match under each editor's `User` folder."""
    apps = application_data()
    editors = [
        *(f"{app}/{name}" for app in apps for name in _EDITORS),
        *(f"~/{name}/data" for name in _REMOTE),
    ]
    for folder in filter(os.path.isdir, map(os.path.expanduser, dict.fromkeys(editors))):
        for pattern in patterns:
            yield from glob(os.path.join(escape(folder), "User", pattern))
