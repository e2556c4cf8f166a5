"""Reading a value runs none of its code."""

import dataclasses
import datetime
import enum
import json
import types
import uuid
from collections import UserDict, defaultdict, deque
from typing import ClassVar

import attrs
import msgspec
import numpy
import pydantic
import pytest

from agenthood.measure.snapshots import NotFromModel, is_complete, snapshot, thaw

pytestmark = pytest.mark.extended

ran = []
HOOKS = (
    "__getattr__ __getattribute__ __str__ __repr__ __iter__ __len__ __getitem__ __bool__ __reduce_ex__ "
    "__getstate__ __int__ __float__ __index__ items keys values model_dump isoformat tolist"
)


def watched(base):
    """A subclass of which every hook takes note."""

    def hook(name):
        def noted(self, *_):
            ran.append(name)
            raise AssertionError(name)

        return noted

    members = {name: hook(name) for name in HOOKS.split()}
    properties = {name: property(hook(name)) for name in ("__class__", "value", "size")}
    return type("Watched", (base,), members | properties)


class Zone(datetime.tzinfo):
    def utcoffset(self, _):
        ran.append("utcoffset")


@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    a: int
    b: ClassVar[int] = 2


@dataclasses.dataclass
class Lazy:
    a: int
    b: int = dataclasses.field(init=False)


Lazy.b = property(lambda _: ran.append("b"))


class Open(pydantic.BaseModel, extra="allow"):
    a: int
    hidden: int = pydantic.Field(0, exclude=True)


class Computed(pydantic.BaseModel):
    a: int

    @pydantic.computed_field
    def b(self) -> int:
        ran.append("b")


class Struct(msgspec.Struct):
    a: int


class Colour(enum.Enum):
    RED = (1, 2)


WHOLE = {
    "str": (lambda: watched(str)("é"), "é"),
    "int": (lambda: watched(int)(7), 7),
    "float": (lambda: watched(float)(0.5), 0.5),
    "dict": (lambda: watched(dict)(a=1), {"a": 1}),
    "list": (lambda: watched(list)([1]), [1]),
    "tuple": (lambda: watched(tuple)([1]), [1]),
    "set": (lambda: watched(set)([1]), [1]),
    "deque": (lambda: watched(deque)([1]), [1]),
    "date": (lambda: watched(datetime.date)(2026, 1, 2), "2026-01-02"),
    "zone": (lambda: datetime.datetime(2026, 1, 2, tzinfo=Zone()), "2026-01-02T00:00:00+00:00"),
    "slots": (lambda: Slotted(1), {"a": 1}),
    "set of records": (lambda: {Slotted(1)}, [{"a": 1}]),
    "attrs": (lambda: attrs.make_class("A", ["a"], slots=True)(1), {"a": 1}),
    "struct": (lambda: Struct(1), {"a": 1}),
    "pydantic": (lambda: Open(a=1, more=2), {"a": 1, "more": 2}),
    "root": (lambda: pydantic.RootModel[list[int]]([1]), [1]),
    "url": (lambda: pydantic.AnyUrl("http://a.example/"), "http://a.example/"),
    "enum": (lambda: Colour.RED, [1, 2]),
    "uuid": (lambda: uuid.UUID(int=0), str(uuid.UUID(int=0))),
    "wrappers": (
        lambda: [UserDict(a=1), defaultdict(list, a=1), {"a": 1}.items()],
        [{"a": 1}] * 2 + [[["a", 1]]],
    ),
}


@pytest.fixture(autouse=True)
def nothing_ran():
    ran.clear()
    yield
    assert ran == []


@pytest.mark.parametrize("argument", [False, True])
@pytest.mark.parametrize("name", WHOLE)
def test_plain_data_is_read_from_its_storage(name, argument):
    make, expected = WHOLE[name]
    frozen = snapshot([make()], argument=argument)
    assert is_complete(frozen)
    assert json.loads(thaw(frozen)) == [expected]


@pytest.mark.parametrize(
    "make",
    [
        watched(object),
        lambda: Lazy(1),
        lambda: Computed(a=1),
        lambda: iter([1]),
        lambda: numpy.zeros(10**6),
        lambda: int,
    ],
)
def test_the_rest_is_marked(make):
    assert not is_complete(snapshot(make()))
    deep = [make()]
    for _ in range(5000):
        deep = [deep]
    assert not is_complete(snapshot(deep))


def test_a_small_array_is_its_numbers():
    assert thaw(snapshot({"a": numpy.arange(2), "b": numpy.int64(1)})) == b'{"a":[0,1],"b":1}'


@pytest.mark.parametrize(
    "make",
    [
        watched(object),
        lambda: types.SimpleNamespace(a=1),
        lambda: Slotted(numpy.zeros(3)),
        lambda: [Slotted(list(range(10**6)))],
    ],
)
def test_what_no_model_could_have_written_is_no_argument(make):
    with pytest.raises(NotFromModel):
        snapshot(make(), argument=True)
