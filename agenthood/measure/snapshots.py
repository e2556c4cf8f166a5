"""Freeze any value, on the caller's thread and quickly, so that it can be counted later.

A value is frozen by pickling its plain parts, which is four times as fast as writing JSON and takes
cycles in its stride. The pickle never leaves memory and names nothing but builtins and `Blob`.
"""

import dataclasses
import io
import json
import pickle
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Set, ValuesView
from datetime import date, time
from enum import Enum
from typing import Any, TypeAlias

_IMAGE_MAGIC = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8")
_BINARY = (bytes, bytearray, memoryview)
_SCALARS = (str, bool, int, float, type(None))
MAX_WALKED_VALUES = 1_000_000


@dataclasses.dataclass(frozen=True)
class Blob:
    """Data that is known by its size alone, and so gets an estimate."""

    size: int
    image: bool = False

    @classmethod
    def of(cls, data: bytes | bytearray | memoryview) -> "Blob":
        view = memoryview(data)
        head = view[:12].tobytes() if view.ndim else b""
        return cls(view.nbytes, head.startswith(_IMAGE_MAGIC) or head[8:12] == b"WEBP")


class Frozen:
    """A copy of a value, for `thaw`."""

    __slots__ = ("data",)

    def __init__(self, data: bytes) -> None:
        self.data = data


# Text, compact JSON in UTF-8, a frozen value, a blob, or several of these to be added up.
Snapshot: TypeAlias = "str | bytes | Frozen | Blob | tuple[Snapshot, ...]"


def snapshot(value: object) -> Snapshot:
    """A string is itself; anything else will be counted as compact JSON, with binary data set aside."""
    if isinstance(value, str):
        return value
    if isinstance(value, _BINARY):
        return Blob.of(value)
    buffer = io.BytesIO()
    try:
        _Freezer(buffer, 5).dump(value)
    except RecursionError:
        return _walk(value)
    return Frozen(buffer.getvalue())


def thaw(frozen: Frozen) -> "bytes | tuple[Snapshot, ...]":
    """Compact JSON, followed by any blobs that were set aside."""
    return as_json(pickle.loads(frozen.data))


def as_json(value: object) -> "bytes | tuple[Snapshot, ...]":
    """What `thaw` gives, straight from a value that nobody will change."""
    blobs: list[Blob] = []
    try:
        try:
            text = _COMPACT.encode(value)
        except TypeError:
            text = _encoder(lambda odd: _json(odd, blobs)).encode(value)
    except (TypeError, ValueError, RecursionError):  # an odd key, a cycle or deep nesting
        return _walk(value)
    return _with_blobs(text, blobs)


def _encoder(default: Callable[[object], object] | None = None) -> json.JSONEncoder:
    return json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=default)


_COMPACT = _encoder()


def weight(frozen: "Snapshot | None") -> int:
    """Roughly the memory that a snapshot holds."""
    if isinstance(frozen, Frozen):
        return len(frozen.data)
    if isinstance(frozen, (str, bytes)):
        return len(frozen)
    return sum(map(weight, frozen)) if isinstance(frozen, tuple) else 0


class _Freezer(pickle.Pickler):
    """Builtin values are copied in C. Every other object comes here, so none is asked to pickle itself."""

    def reducer_override(self, value: Any) -> Any:
        if value is dict or value is list or value is Blob or value is _same:
            return NotImplemented
        plain = _plain(value)
        if isinstance(plain, dict):  # filled after it is made, so that it can contain itself
            return dict, (), None, None, iter(plain.items())
        if isinstance(plain, list):
            return list, (), None, iter(plain)
        return (Blob, (plain.size, plain.image)) if isinstance(plain, Blob) else (_same, (plain,))


def _same(value: object) -> object:
    return value


def _plain(value: Any) -> object:
    """An object as a dict, a list, a scalar or a blob. What it contains is left as it is."""
    try:
        kind: Any = type(value)
        if hasattr(kind, "__dataclass_fields__") and kind is not Blob:
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if hasattr(kind, "model_dump"):
            return _plain(value.model_dump(warnings=False))
        if kind in _SCALARS or kind is Blob:
            return value
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, (list, tuple, Set, deque, ValuesView)):
            return list(value)
        if isinstance(value, _BINARY):
            return Blob.of(value)
        if isinstance(value, Enum):
            return _plain(value.value)
        if isinstance(value, (date, time)):
            return value.isoformat()
        if isinstance(value, (int, float)):
            return int(value) if isinstance(value, int) else float(value)
        if kind.__module__ == "numpy" and hasattr(kind, "tolist"):
            return _plain(value.tolist())
        if not isinstance(value, (Iterator, AsyncIterator)):  # reading one would take it from the user
            if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
                return {key: item for key, item in vars(value).items() if not key.startswith("_")}
            return str.__str__(str(value))  # an exact `str`, whatever `__str__` gave
    except RecursionError:
        raise
    except Exception:  # the object's own code failed, which is no fault of the call
        pass
    return Blob(0)


def _json(value: object, blobs: list[Blob]) -> object:
    if isinstance(plain := _plain(value), Blob):
        blobs.append(plain)
        return ""
    return plain


def _with_blobs(text: str, blobs: list[Blob]) -> "bytes | tuple[Snapshot, ...]":
    try:
        data = text.encode()
    except UnicodeEncodeError:  # a lone surrogate, which text can hold and UTF-8 cannot
        return (text, *blobs)
    return (data, *blobs) if blobs else data


def _walk(root: object) -> "bytes | tuple[Snapshot, ...]":
    """Compact JSON at any depth, with `null` where a value contains itself."""
    parts: list[str] = []
    blobs: list[Blob] = []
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
        elif isinstance(value := _json(original, blobs), (dict, list)):
            entered[id(original)] = original
            opening, closing = ("{", "}") if isinstance(value, dict) else ("[", "]")
            parts.append(opening)
            stack.append((_members(value), closing, id(original)))
        else:
            parts.append(json.dumps(value, ensure_ascii=False))
    else:
        blobs.append(Blob(0))  # cut short: a lower bound, labelled as an estimate
    return _with_blobs("".join(parts), blobs)


def _members(container: dict[Any, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(container, list):
        return (("," if at else "", item) for at, item in enumerate(container))
    return (
        (f"{',' if at else ''}{json.dumps(str(key), ensure_ascii=False)}:", item)
        for at, (key, item) in enumerate(container.items())
    )
