import base64
import dataclasses
import json
from collections import OrderedDict, namedtuple
from datetime import date
from decimal import Decimal
from http import HTTPMethod, HTTPStatus
from pathlib import PurePosixPath

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood import guard
from agenthood.measure import payloads
from agenthood.measure.payloads import IMAGE_TOKENS, fill_sizes, measure
from agenthood.measure.snapshots import SLICE, snapshot, thaw, weight
from agenthood.records import Step
from tests.support import reference

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
)
PNG = b"\x89PNG\r\n\x1a\n" + bytes(300_000)


@dataclasses.dataclass
class Hit:
    file: str
    line: int


class Page(pydantic.BaseModel):
    title: str
    hits: list[Hit]


class Plain:
    def __init__(self):
        self.size, self._private = 3, "hidden"


def size_of(text, confidence="tokenizer-approx"):
    return len(text.encode()), reference.tokens(text), confidence


@given(st.lists(JSON, max_size=3))
def test_values_are_measured_as_compact_json(value):
    assert measure(snapshot(value)) == size_of(json.dumps(value, separators=(",", ":"), ensure_ascii=False))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("naïve 日本語", "naïve 日本語"),
        ("", ""),
        (None, "null"),
        (Hit("a.py", 3), '{"file":"a.py","line":3}'),
        (Page(title="é", hits=[Hit("a", 1)]), '{"title":"é","hits":[{"file":"a","line":1}]}'),
        (namedtuple("Pair", "a b")(1, 2), "[1,2]"),
        ({1: {2}}, '{"1":[2]}'),
        ({(1, 2): Hit("a", 1)}, '{"(1, 2)":{"file":"a","line":1}}'),
        ([Decimal("1.50"), PurePosixPath("a/b")], '["1.50","a/b"]'),
        (
            [date(2026, 1, 2), HTTPStatus.OK, HTTPMethod.GET, OrderedDict(a=1)],
            '["2026-01-02",200,"GET",{"a":1}]',
        ),
        ({HTTPMethod.GET: 1}, '{"GET":1}'),
        (Plain(), '{"size":3}'),
    ],
)
def test_any_object_is_measurable(value, text):
    assert measure(snapshot(value)) == size_of(text)


@pytest.mark.parametrize("rows", [SLICE, SLICE + 1, 3 * SLICE])
def test_a_long_list_is_the_same_json_in_slices(rows):
    found = [{"id": at, "tags": ["é", None]} for at in range(rows)]
    for value in (found, {"rows": found, 10: {"more": found}, "next": 0}):
        assert thaw(snapshot(value)) == json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def test_cycles_are_cut_and_shared_values_are_not():
    shared = [1]
    value = {"a": shared, "b": shared}
    value["self"] = value
    assert measure(snapshot(value)) == size_of('{"a":[1],"b":[1],"self":null}')


def test_objects_that_point_at_each_other_are_copied_once():
    parent, child = Plain(), Plain()
    parent.text, parent.child, child.parent = "x" * 10**6, child, parent
    assert weight(frozen := snapshot(parent)) < 2 * 10**6
    assert measure(frozen).bytes == 10**6 + len('{"size":3,"text":"","child":{"size":3,"parent":null}}')


def test_no_object_is_asked_to_pickle_itself():
    class Wary(Plain):
        def __reduce_ex__(self, protocol):
            raise AssertionError

    assert measure(snapshot([Wary()])) == size_of('[{"size":3}]')


def test_a_dense_graph_is_walked_once():
    nodes = [[] for _ in range(200)]
    for node in nodes:
        node.extend(nodes)
    assert 200 * 200 < measure(snapshot(nodes)).bytes < 200 * 200 * 10


def test_deep_nesting_is_exact():
    value = []
    for _ in range(9_999):
        value = [value]
    assert measure(snapshot(value)) == size_of("[" * 10_000 + "]" * 10_000)


@pytest.mark.parametrize(("value", "text"), [("a\ud800b", "a\ufffdb"), (["\udfff"], '["\ufffd"]')])
def test_a_lone_surrogate_counts_as_one_replacement_character(value, text):
    assert measure(snapshot(value)) == size_of(text)


def test_a_snapshot_does_not_follow_later_changes():
    value = {"rows": [1], "raw": bytearray(8)}
    frozen = snapshot(value)
    value["rows"].extend(range(1000))
    value["raw"].extend(bytes(1000))
    assert measure(frozen).bytes == len('{"rows":[1],"raw":""}') + 8


def test_binary_data_gets_an_estimate():
    assert measure(snapshot(bytes(1001))) == (1001, 251, "heuristic")
    assert measure(snapshot(PNG)) == (len(PNG), IMAGE_TOKENS, "heuristic")


def test_base64_in_a_content_block_is_not_text():
    block = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    size = measure(snapshot([block]))
    assert size.tokens == IMAGE_TOKENS + reference.tokens(
        '[{"type":"image","mimeType":"image/png","data":""}]'
    )
    assert size.confidence == "heuristic"


def test_an_iterator_is_left_unread():
    numbers = iter([1, 2, 3])
    assert measure(snapshot({"rows": numbers})).confidence == "heuristic"
    assert list(numbers) == [1, 2, 3]


def test_an_object_that_cannot_describe_itself_is_an_estimate():
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    assert measure(snapshot([Hostile()])).confidence == "heuristic"


def test_a_panic_leaves_the_call_unmeasured(monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_):
        raise Panic

    monkeypatch.setattr(payloads, "count_tokens", panic)
    call = Step(0, "call", "search")
    fill_sizes(call, "a", "b", None)
    assert not call.measured
    assert guard.take_faults() == {("measure", "Panic"): 2}
