"""Read the small files beside a log that name its model or its project. Any of them may be missing."""

import os
from contextlib import suppress
from typing import Any


def settings_at(*parts: str) -> dict[str, Any]:
    """A JSON or TOML file's object, or an empty one."""
    from agenthood.hosts.settings import (  # slow to import, and needed only when a log has changed
        files,
        syntax,
    )

    path = os.path.join(*parts)
    with suppress(syntax.Unusable):
        return (syntax.TOML if path.endswith(".toml") else syntax.JSONC).parse(files.read_text(path))
    return {}


def above(path: str, levels: int) -> str:
    """The folder that many levels up: 1 is the file's own."""
    return os.path.normpath(os.path.join(path, *[os.pardir] * levels))
