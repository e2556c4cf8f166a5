"""Instruction files, such as CLAUDE.md and AGENTS.md: when a host loads them, and what they import."""

import os
import re
from collections.abc import Iterator, Mapping

MAX_IMPORT_DEPTH = 5
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")


def is_always_loaded(path: str, fields: Mapping[str, str]) -> bool:
    """False for a rule that its frontmatter ties to certain files, or leaves to the model to ask for."""
    if path.endswith(".mdc"):
        return fields.get("alwaysApply", "").lower() == "true"
    if path.endswith(".instructions.md"):
        return fields.get("applyTo") in ("**", "**/*", "*")
    return not fields.get("paths")


def imports(path: str, text: str) -> Iterator[str]:
    """The files that `@path` names outside code, as Claude Code and Gemini CLI read it."""
    for match in _IMPORT.finditer(_CODE.sub(" ", text) if "@" in text else ""):
        name = os.path.expanduser(match[1].replace("\\ ", " "))
        if os.path.isfile(file := os.path.normpath(os.path.join(os.path.dirname(path), name))):
            yield file
