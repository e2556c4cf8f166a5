"""The keys and types at each path of the settings, as the dataclasses in `settings` declare them."""

import re
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin

from agenthood.config.settings import Sections

Path = tuple[str, ...]  # Python's names for fixed keys, and the user's own for the others


def type_at(path: Path) -> Any:
    """The declared type, or None where there is no such setting."""
    kind: Any = Sections
    for key in path:
        if is_dataclass(kind):
            kind = next((field.type for field in fields(kind) if field.name == key), None)
        else:
            kind = get_args(kind)[1] if get_origin(kind) is dict else None
        if type(None) in get_args(kind):  # optional
            kind = get_args(kind)[0]
    return kind


def keys_at(path: Path) -> dict[str, str]:
    """The fixed keys at a path, as spelled in the file and as named in Python."""
    kind = type_at(path)
    return {_camel(field.name): field.name for field in fields(kind)} if is_dataclass(kind) else {}


def spell(path: Path) -> str:
    """A path as the file spells it."""
    return ".".join(
        _camel(key) if key in keys_at(path[:depth]).values() else key for depth, key in enumerate(path)
    )


def suggest(word: str, choices: list[str], cutoff: float = 0.6) -> str | None:
    """The choice that a mistyped word is nearest to, if any is near."""
    from difflib import get_close_matches

    folded = {choice.lower(): choice for choice in choices}
    return next((folded[match] for match in get_close_matches(word.lower(), folded, 1, cutoff)), None)


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)
