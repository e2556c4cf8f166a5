"""Each HTTP library, used directly: the program gets the same bytes, and the ledger one call."""

import gzip
import json
import signal
import zlib
from pathlib import Path

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from agenthood.formats.compression import decoder
from tests.integrations.clients import formats
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
EXACT = (100, 900, 20, "host-native", 0, "")
COUNT = 16
WHOLE, EVENTS = formats.messages(Answer(id="reply", model="nova"), {})


@pytest.mark.parametrize("compressed", [False, True])
def test_good_and_bad_replies_reach_the_program_unchanged(box, provider, metered, turns, compressed):
    provider.gzip, text = compressed, json.dumps(WHOLE).encode()
    replies = [Raw(WHOLE), Raw(EVENTS), Raw([b"\xff\x00{no JSON"]), Raw([text[:60]]), Raw([b"[" * 50_000])]
    replies.append(Raw(EVENTS[:4], cut=True))
    provider.script += replies * COUNT * 2
    printed = [
        metered(PROGRAMS / "checksum_every_way.py", len(replies), env={"AGENTHOOD_TELEMETRY": on})
        for on in "01"
    ]
    assert printed[0] == printed[1]
    half = len(provider.requests) // 2
    assert provider.requests[:half] == provider.requests[half:]
    found = turns()
    assert len(found) == COUNT
    for way, calls in found.items():
        assert calls[:2] == [EXACT] * 2, way
        assert [call[:4] for call in calls[2:5]] == [(8, 0, 0, "tokenizer-approx")] * 3, way
        assert [bool(call[-1]) for call in calls[2:]] == [False] * 3 + [way != "urllib lines"], (
            way
        )  # no error


@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_of_100_megabytes_is_read_in_bounded_memory(provider, metered, turns, compressed):
    provider.gzip = compressed
    words = formats.as_sse({**EVENTS[2], "delta": {"type": "text_delta", "text": "word " * 20_000}})
    pieces = [*map(formats.as_sse, EVENTS[:2]), *[words] * 1000, *map(formats.as_sse, EVENTS[-3:])]
    names = ["httpx stream", "requests stream", "aiohttp chunks"] if not compressed else ["httpx2 raw"]
    provider.script += [Answer(), *[Raw(pieces)] * len(names)]
    printed = [line.split() for line in metered(PROGRAMS / "huge_reply.py", *names).splitlines()]
    assert [int(checksum) for checksum, _ in printed] == [zlib.crc32(b"".join(pieces))] * len(names)
    assert max(int(peak) for _, peak in printed) < 64 * 2**20
    assert turns() == {"": [EXACT] * (1 + len(names))}


def test_other_traffic_leaves_nothing(box, provider, metered):
    provider.script += [Raw(WHOLE)] * COUNT * 3
    metered(PROGRAMS / "other_traffic.py")
    assert len(provider.requests) == COUNT * 3
    assert box.steps() == []


def test_a_call_that_crosses_two_libraries_counts_once(provider, metered, turns):
    metered(PROGRAMS / "across_two_libraries.py")
    assert turns() == {
        "crossed": [EXACT],
        "gateway": [EXACT],
        "another call inside": [EXACT] * 2,
        "streamed upload": [EXACT],
    }


def test_retries_by_any_client(box, provider, metered, turns):
    busy = Raw({"message": "Slow down"}, 429)
    provider.script += [busy, Raw({}, 503), Answer(), busy, Answer(), busy, Answer(), busy, Answer(), busy]
    metered(
        PROGRAMS / "client_retries.py",
        env={"AWS_EC2_METADATA_DISABLED": "true"},
    )
    refused = (0, 0, 0, "host-native", 0)
    assert turns() == {
        **{member: [EXACT] for member in ("urllib3", "botocore", "aiohttp")},
        "called again": [(*refused, "429"), EXACT],
        "unreachable": [(*refused, "ConnectError")],
        "": [(*refused, "429")],
    }
    assert [(step["member"], step["error"]) for step in box.steps("attempt")] == [
        ("urllib3", "429"),
        ("urllib3", "503"),
        *((member, "429") for member in ("botocore", "aiohttp", "called again")),
        *[("unreachable", "ConnectError")] * 2,
        ("", "429"),
    ]


def test_a_call_that_has_returned_survives_a_kill(box, metered, turns):
    script = PROGRAMS / "killed_after_calls.py"
    for estimated in ("", "yes"):
        metered(script, code=-signal.SIGKILL, env={"ESTIMATED": estimated})
    assert turns() == {"killed": [EXACT] * 4 + [(8, 0, 4, "tokenizer-approx", 0, "")]}
    assert [step["cost"] for step in box.steps("model")][:4] == [580_000] * 4


def test_an_async_stream_with_no_usage_survives_a_kill(metered, turns):
    script = PROGRAMS / "killed_after_an_async_stream.py"
    metered(script, code=-signal.SIGKILL)
    assert turns() == {"killed": [(8, 0, 4, "tokenizer-approx", 0, "")]}


def test_bodies_and_addresses_of_any_form(provider, metered, turns):
    provider.script += [Raw(WHOLE)] * 4
    metered(PROGRAMS / "odd_bodies.py")
    assert turns() == {"": [EXACT] * 4}


def test_a_stream_that_is_left_open_at_its_last_event(provider, metered, turns):
    def left_open(write, frame=formats.as_sse):
        events = write(Answer(model="nova"), {"stream_options": {"include_usage": True}})[1]
        return Raw([*(frame(event) for event in events if event != "[DONE]"), None])

    provider.script += map(left_open, (formats.chat, formats.responses, formats.messages, formats.gemini))
    provider.script.append(Raw([*EVENTS[:4], None]))
    printed = metered(PROGRAMS / "streams_left_open.py")
    assert printed.split() == ["1020", "2040", "3060", "3060", "4080"]
    found = turns()
    assert (found["open"], [call[-2] for call in found[""]]) == ([EXACT] * 4, [True])


def test_time_to_the_first_token(box, provider, metered):
    provider.script += [Raw([*EVENTS[:2], 0.2, EVENTS[2], 0.3, *EVENTS[3:]]), Answer()]
    metered(PROGRAMS / "two_http_streams.py")
    streamed, whole = box.steps("model")
    assert 200_000 <= streamed["first_token_us"] < streamed["duration_us"] >= 500_000
    assert whole["first_token_us"] is None


def test_with_telemetry_off_nothing_is_patched(box):
    script = PROGRAMS / "count_patched_methods.py"
    assert box.python(script).stdout == "9\n"
    box.configure(telemetry={"enabled": False})
    assert box.python(script).stdout == "0\n"


def raw_deflate(data):
    packer = zlib.compressobj(wbits=-15)
    return packer.compress(data) + packer.flush()


ENCODINGS = [
    ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", raw_deflate),
    ("br", brotli.compress),
    ("zstd", lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:])),
    ("gzip, ZSTD", lambda data: zstandard.compress(gzip.compress(data))),
    ("identity", bytes),
]


@given(st.sampled_from(ENCODINGS), st.binary(max_size=40), st.integers(1, 40_000), st.integers(1, 5000))
def test_a_compressed_body_reads_the_same_however_it_is_cut(encoding, word, times, size):
    packed, decode = encoding[1](data := word * times), decoder(encoding[0])
    size = max(size, len(packed) // 100)
    assert b"".join(b"".join(decode(packed[at : at + size])) for at in range(0, len(packed), size)) == data


@pytest.mark.parametrize(("name", "pack"), ENCODINGS[:-1])
def test_a_small_body_that_unpacks_to_a_huge_one_comes_in_pieces(name, pack):
    sizes = list(map(len, decoder(name)(pack(bytes(2**24)))))
    assert (sum(sizes), max(sizes) <= 5 * 2**20) == (2**24, True)


def test_a_damaged_compressed_body_is_a_counted_fault(box, metered, turns):
    box.expect_faults()
    metered(PROGRAMS / "damaged_gzip.py")
    assert turns() == {"": [(8, 0, 0, "tokenizer-approx", 0, "")]}
    assert [step["name"] for step in box.steps("fault")] == ["instrument"]


def test_an_attribute_that_is_set_on_aiohttps_content_takes_effect(metered, turns):
    assert metered(PROGRAMS / "attribute_on_content.py").split() == [str(2**30)] * 2
    assert len(turns()[""]) == 1
