"""Read JSON, dicts and SDK objects that may have any shape."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec

from agenthood.guard import note_fault

MAX_COUNT = 10**12  # past any real request, and far enough from overflowing the ledger's sums
Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)] | None
Amount = Annotated[float, msgspec.Meta(ge=0, le=10**6)] | None  # of dollars or seconds
S = TypeVar("S", bound=msgspec.Struct)

_WORD = re.compile(r"[\w-]{1,40}")
_fields = cache(msgspec.structs.fields)


def load(text: bytes | str | msgspec.Raw) -> Any:
    """JSON as the SDKs take it, with half a surrogate pair or -Infinity. None if it is no JSON."""
    with suppress(ValueError, RecursionError):
        try:
            return msgspec.json.decode(text)
        except ValueError:
            return json.loads(text if isinstance(text, str) else bytes(text))
    return None


def dump(value: object) -> bytes:
    """Compact JSON."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def field(source: Any, *names: str) -> Any:
    """The first of the named keys or attributes that has a value."""
    if type(source) is dict or (source is not None and isinstance(source, Mapping)):
        for name in names:
            if (value := source.get(name)) is not None:
                return value
    elif source is not None:
        # A pydantic object is asked only for what it has, so that its `__getattr__` never runs.
        modelled = hasattr(type(source), "__pydantic_fields_set__")
        extra = modelled and source.__pydantic_extra__
        for name in names:
            if modelled and name not in source.__dict__ and not hasattr(type(source), name):
                value = extra.get(name) if extra else None
            else:
                value = getattr(source, name, None)
            if value is not None:
                return value
    return None


def text(source: object, *names: str) -> str:
    """A field if it is a string, else an empty one."""
    value = field(source, *names)
    return value if isinstance(value, str) else ""


def items(source: object, *names: str) -> Sequence[Any]:
    """A field if it is a list, else an empty one."""
    value = field(source, *names)
    return value if isinstance(value, (list, tuple)) else ()


def text_in(value: Any, *keys: str) -> str:
    """The text at some depth of nested objects, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def children(value: Any) -> list[tuple[Any, dict[str, Any]]]:
    """The objects in an object or a list, each with its key or index."""
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(key, child) for key, child in pairs if isinstance(child, dict)]


def listed(value: Any) -> list[Any]:
    """A list as it is, and anything else in a list of its own."""
    return value if isinstance(value, list) else [value]


def word(value: object) -> str:
    """A code, if it is one word. Servers put sentences in such fields too, and those are content."""
    value = str(value) if type(value) is int else value
    found = _WORD.fullmatch(value) if isinstance(value, str) else None
    return found[0] if found else ""


def typed(source: object, struct: type[S]) -> S | None:
    """A dict or an object as a struct. A field with a senseless value is left out, as a counted fault."""
    if type(source) is not dict and struct.__struct_fields__ == struct.__struct_encode_fields__:
        source = _plain(source) or {}
    try:
        return msgspec.convert(source, struct, strict=False, from_attributes=True)
    except (msgspec.ValidationError, UnicodeError):
        values = {}
    for each in _fields(struct):
        if value := field(source, each.encode_name, each.name):  # an SDK's mark for "not set" is false
            try:
                values[each.name] = msgspec.convert(value, each.type, strict=False, from_attributes=True)
            except (msgspec.ValidationError, UnicodeError):
                note_fault("formats", "InvalidUsage")
    return struct(**values) if values else None


def _plain(value: Any) -> Any:
    """A pydantic object's fields as a dict, since asking it for one that it lacks is slow."""
    if not hasattr(type(value), "__pydantic_fields_set__"):
        return value
    values = {**value.__dict__, **(value.__pydantic_extra__ or {})}
    return {
        name: each if type(each) is int else _plain(each) for name, each in values.items() if each is not None
    } or None
