"""Look into parsed settings, which can hold anything anywhere."""

from typing import Any


def children(value: Any) -> list[tuple[Any, dict[str, Any]]]:
    """The objects in an object or a list, each with its key or index."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(key, child) for key, child in pairs if isinstance(child, dict)]


def text_in(value: Any, *keys: str) -> str:
    """The text at some depth of nested objects, or ""."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""
