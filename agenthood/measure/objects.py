"""Read an object as plain data, without running any code of its class.

Only storage is read: an instance's `__dict__` and slots, and the builtin that it extends. Never a property,
`__getattr__`, `__str__`, `__iter__` or even `isinstance`, since any of them may query a database.
"""

import sys
from collections import UserDict, UserList, deque
from collections.abc import Callable
from datetime import date, datetime, time
from enum import Enum
from types import GetSetDescriptorType, MemberDescriptorType, SimpleNamespace
from typing import Any, NamedTuple

MAX_ARRAY_ITEMS = 100_000
_STANDARD_TEXT = ("decimal", "fractions", "ipaddress", "pathlib", "uuid", "datetime", "pydantic_core")
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_ORM_MARKS = ("_sa_class_manager", "DoesNotExist")  # of SQLAlchemy's rows, and of Django's and Peewee's
_of_class: Callable[[type, str], Any] = type.__getattribute__


class Unread:
    """Stands for a value that only the user's code could give."""


class Pairs(list[tuple[Any, Any]]):
    """A mapping's items. To put them in a new dict would run its keys' `__hash__`."""


class Reader(NamedTuple):
    """How the instances of one class are read."""

    read: Callable[[Any], object]  # one level deep: a builtin, `Pairs`, `Unread` or an object it wraps
    from_model: bool = True  # whether a framework could have made one from what a model wrote
    is_record: bool = False  # a dataclass or the like


_UNREADABLE = Reader(lambda _: Unread(), from_model=False)
_readers: dict[int, tuple[type, Reader]] = {}


def reader_of(kind: type) -> Reader:
    """The reader for a class."""
    if (known := _readers.get(id(kind))) is None:  # even to hash a class may run its metaclass
        if len(_readers) >= 4096:
            _readers.clear()
        known = _readers[id(kind)] = kind, _new_reader(kind)
    return known[1]


def _new_reader(kind: type) -> Reader:
    bases = _of_class(kind, "__mro__")
    members = {name: value for base in bases[::-1] for name, value in _of_class(base, "__dict__").items()}
    package = str(_of_class(kind, "__module__")).partition(".")[0]
    stored = _storage_reader(members)
    if issubclass(kind, type):
        return _UNREADABLE
    if issubclass(kind, Enum):
        return Reader(lambda value: stored(value).get("_value_"))
    for base, read in _BUILTINS:
        if issubclass(kind, base):
            return Reader(read)
    if any(base is UserDict or base is UserList for base in bases):
        return Reader(lambda value: stored(value).get("data", Unread()))
    if package in _STANDARD_TEXT or (package == "pydantic" and "_constraints" in members):
        return Reader(str)
    if package == "numpy" and "tolist" in members:
        return Reader(_array, from_model=False)
    from_model = not any(mark in members for mark in _ORM_MARKS)
    if (names := _declared_fields(members)) is not None:
        return Reader(_record_reader(names, members, stored), from_model, is_record=True)
    describes_itself = members["__repr__"] is not object.__repr__ or members["__str__"] is not object.__str__
    if kind is SimpleNamespace or not (describes_itself or "__iter__" in members or package == "builtins"):
        return Reader(lambda value: _public(stored(value)) or Unread(), from_model=False)
    return _UNREADABLE


def _storage_reader(members: dict[str, Any]) -> Callable[[object], dict[str, Any]]:
    """Reads `__dict__` and the slots, through Python's own descriptors."""
    own: Any = members.get("__dict__")
    get_dict = own.__get__ if type(own) in (GetSetDescriptorType, MemberDescriptorType) else None
    slots = {name: each for name, each in members.items() if type(each) is MemberDescriptorType}
    slots.pop("__dict__", None)

    def stored(value: object) -> dict[str, Any]:
        found = dict.copy(get_dict(value)) if get_dict else {}
        for name, slot in slots.items():
            try:
                found[name] = slot.__get__(value)
            except AttributeError:
                continue
        return found

    return stored


def _declared_fields(members: dict[str, Any]) -> list[str] | None:
    """Of a pydantic model, a dataclass, an attrs class or a msgspec struct."""
    if type(fields := members.get("__pydantic_fields__", members.get("__fields__"))) is dict:
        return [name for name, field in fields.items() if getattr(field, "exclude", None) is not True]
    if type(fields := members.get("__dataclass_fields__")) is dict:
        real = vars(sys.modules["dataclasses"])["_FIELD"]  # as against a `ClassVar` or an `InitVar`
        return [name for name, field in fields.items() if field._field_type is real]
    if "__attrs_attrs__" in members:
        return [field.name for field in members["__attrs_attrs__"]]
    if "__struct_fields__" in members:
        return [name for name, each in members.items() if type(each) is MemberDescriptorType]
    return None


def _record_reader(
    names: list[str], members: dict[str, Any], stored: Callable[[object], dict[str, Any]]
) -> Callable[[Any], object]:
    # A field that is not stored has the class's plain default, or else waits to be loaded.
    missing = {
        name: members[name]
        if type(members.get(name, Unread)) in (str, int, float, bool, type(None))
        else Unread()
        for name in names
    }
    decorators = members.get("__pydantic_decorators__")
    custom = ("computed_fields", "field_serializers", "model_serializers")
    computed = {"": Unread()} if any(getattr(decorators, each, None) for each in custom) else {}

    def read(value: object) -> object:
        found = stored(value)
        if members.get("__pydantic_root_model__"):
            return found.get("root")
        fields = {name: found.get(name, default) for name, default in missing.items()}
        extra = found.get("__pydantic_extra__")
        return {**fields, **extra, **computed} if type(extra) is dict else fields | computed

    return read


def _public(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if type(name) is str and not name.startswith("_")}


def _array(value: Any) -> object:
    return value.tolist() if value.size <= MAX_ARRAY_ITEMS else Unread()


def _moment(base: Any) -> Callable[[Any], str]:
    """A time zone may be the user's class, so only the standard ones are asked for their offset."""

    def read(value: Any) -> str:
        zone = base.tzinfo.__get__(value)
        if zone is None or _of_class(type(zone), "__module__") in ("datetime", "zoneinfo"):
            return str(base.isoformat(value))
        if base is time:
            return "00:00:00+00:00"  # as long as the real one
        return f"{date.isoformat(value)}T{datetime.time(value).isoformat()}+00:00"

    return read


def _items_of(base: Any) -> Callable[[Any], list[Any]]:
    return lambda value: list(base.__iter__(value))


_BUILTINS: list[tuple[Any, Callable[[Any], object]]] = [
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
    (dict, lambda value: Pairs(dict.items(value))),
    (tuple, lambda value: tuple(tuple.__iter__(value))),
    *((base, _items_of(base)) for base in (list, set, frozenset, deque, *_VIEWS)),
    ((bytes, bytearray, memoryview), lambda value: value),  # whose size `snapshots` takes
    (datetime, _moment(datetime)),
    (time, _moment(time)),
    (date, date.isoformat),
    (complex, complex.__repr__),
]
