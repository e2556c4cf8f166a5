import gzip
import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from agenthood.sources.mcp import framing
from agenthood.sources.mcp.callers import Hints, identify

messages = st.lists(
    st.fixed_dictionaries({"id": st.integers(0, 99), "result": st.text(max_size=20)}), max_size=5
)
cuts = st.lists(st.integers(0, 400), max_size=40)


def split(data, places):
    return [data[start:end] for start, end in pairwise([0, *sorted(places), None]) if data[start:end]]


@given(messages, cuts, st.sampled_from(["\n", "\r\n"]))
def test_lines_are_the_same_however_split(sent, places, end):
    data = "".join(f"noise{end}{json.dumps(each, ensure_ascii=False)}{end}" for each in sent).encode()
    reader = framing.Lines()
    assert [each for piece in split(data, places) for each in reader.feed(piece)] == sent


@given(messages, cuts, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 1]), st.booleans())
def test_events_are_the_same_however_split(sent, places, end, indent, compressed):
    lines = [": ping", "", "id: 1", "data:", ""]
    for each in sent:
        text = json.dumps(each, ensure_ascii=False, indent=indent)
        lines += ["event: message", *(f"data: {line}" for line in text.split("\n")), ""]
    data = "".join(line + end for line in lines).encode()
    pieces, reader = split(gzip.compress(data) if compressed else data, places), framing.Events()
    if compressed:
        inflating = framing.Inflating()
        pieces = [plain for piece in pieces for plain in inflating.feed(piece)]
    assert [each for piece in pieces for each in reader.feed(piece)] == sent
    assert reader.resumable


@given(st.text(), st.text(), st.text(), st.text(), st.integers(1, 200))
def test_a_consumer_label_is_bounded_and_printable(query, header, agent, client, times):
    label = identify(Hints(query * times, header, agent), client).consumer
    assert 0 < len(label.encode()) <= 96
    assert not set(label) & set("\t\n\r\x1b\x00")
