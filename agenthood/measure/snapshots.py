"""Freeze any value, on the caller's thread and quickly, so that it can be counted later."""

import dataclasses
import json
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping, Set, ValuesView
from typing import Any, TypeAlias

import orjson

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_IMAGE_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_BINARY = (bytes, bytearray, memoryview)
MAX_WALKED_VALUES = 1_000_000


@dataclasses.dataclass(frozen=True, slots=True)
class Blob:
    """Data that is known by its size alone, and so gets an estimate."""

    size: int
    image: bool = False

    @classmethod
    def of(cls, data: bytes | bytearray | memoryview) -> "Blob":
        view = memoryview(data)
        head = view[:12].tobytes() if view.ndim else b""
        return cls(view.nbytes, head.startswith(_IMAGE_MAGIC) or head[8:12] == b"WEBP")


# Text, compact JSON in UTF-8, a blob, or several of these to be added up.
Snapshot: TypeAlias = "str | bytes | Blob | tuple[Snapshot, ...]"


def snapshot(value: object) -> Snapshot:
    """A string is itself; anything else is compact JSON, with binary data set aside."""
    if isinstance(value, str):
        return value
    if isinstance(value, _BINARY):
        return Blob.of(value)
    blobs: list[Blob] = []
    text: str | bytes
    try:
        text = orjson.dumps(value, lambda odd: _plain(odd, blobs), _OPTIONS)
    except TypeError:  # a cycle, deep nesting, a lone surrogate, a huge integer or an odd key
        blobs.clear()
        text = _walk(value, blobs)
    return (text, *blobs) if blobs else text


def weight(frozen: "Snapshot | None") -> int:
    """Roughly the memory that a snapshot holds."""
    if isinstance(frozen, (str, bytes)):
        return len(frozen)
    return sum(map(weight, frozen)) if isinstance(frozen, tuple) else 0


def _plain(value: Any, blobs: list[Blob]) -> object:
    """One step from an object that JSON does not know towards one that it does."""
    if isinstance(value, _BINARY):
        blobs.append(Blob.of(value))
        return ""
    try:
        if hasattr(type(value), "model_dump"):
            return value.model_dump(warnings=False)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, (tuple, Set, deque, ValuesView)):
            return list(value)
        if isinstance(value, float):
            return float(value)
        if not isinstance(value, (Iterator, AsyncIterator)):  # reading one would take it from the user
            kind: Any = type(value)
            if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
                return {key: item for key, item in vars(value).items() if not key.startswith("_")}
            return str(value)
    except Exception:  # the object's own code failed, which is no fault of the call
        pass
    blobs.append(Blob(0))
    return type(value).__name__


def _walk(root: object, blobs: list[Blob]) -> str:
    """Compact JSON at any depth, with `null` where a value contains itself."""
    parts: list[str] = []
    entered: dict[int, object] = {}
    cyclic = False
    stack: list[tuple[Iterator[tuple[str, Any]], str, int]] = [(iter([("", root)]), "", 0)]
    for _ in range(MAX_WALKED_VALUES):
        if not stack:
            break
        if (item := next(stack[-1][0], None)) is None:
            _, closing, identity = stack.pop()
            parts.append(closing)
            if not cyclic:  # in a graph with cycles each node is written once, as paths are countless
                entered.pop(identity, None)
            continue
        prefix, original = item
        parts.append(prefix)
        if id(original) in entered:
            cyclic = True
            parts.append("null")
            continue
        known = original is None or isinstance(original, (str, int, float, dict, list))
        value = original if known else _plain(original, blobs)
        if isinstance(value, (dict, list)):
            entered[id(original)] = original
            opening, closing = "{}" if isinstance(value, dict) else "[]"
            parts.append(opening)
            stack.append((_members(value), closing, id(original)))
        else:
            parts.append(json.dumps(value, ensure_ascii=False, default=str))
    else:
        blobs.append(Blob(0))  # cut short: a lower bound, labelled as an estimate
    return "".join(parts)


def _members(container: dict[Any, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(container, list):
        return (("," if at else "", item) for at, item in enumerate(container))
    return (
        (f"{',' if at else ''}{json.dumps(str(key), ensure_ascii=False)}:", item)
        for at, (key, item) in enumerate(container.items())
    )
