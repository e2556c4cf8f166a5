"""Every way to make a model call gives one record, with the provider's own figures."""

from collections import Counter
from pathlib import Path

import pytest

from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Raw

PROGRAMS = Path(__file__).parent / "programs"
EXACT = (100, 900, 20, "host-native", 0, "")


@pytest.mark.extended
@pytest.mark.parametrize("gzip", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("sdk", ["openai", "anthropic", "google"])
def test_every_way_to_call(box, provider, metered, turns, sdk, gzip):
    provider.gzip = gzip
    ways = metered(PROGRAMS / f"ways_{sdk}.py").split()
    assert len(ways) > 10
    assert turns() == {way: [EXACT] for way in ways}
    rows = box.steps("model", "model_turn")
    assert {(row["provider"], row["model"], row["cost"]) for row in rows} == {("localhost", "nova", 580_000)}
    assert b"hello" not in box.stored_bytes()


@pytest.mark.extended
def test_requests_and_answers_are_unchanged(box, provider):
    printed = []
    for mode in ("off", "on"):
        provider.script += [Answer(id="same")] * 3
        printed.append(box.python(PROGRAMS / "print_chunks.py", mode).stdout)
    assert printed[0] == printed[1]
    assert provider.requests[:3] == provider.requests[3:]
    assert len(box.steps("model", "model_turn")) == 3


@pytest.mark.extended
def test_retries_are_one_call_and_failures_cost_nothing(box, provider, metered, turns):
    def refusal(status):
        return Raw({"error": {"message": "SECRET", "code": status}}, status)

    provider.script += [refusal(429), refusal(500), Answer(), refusal(529), Answer(), refusal(503), Answer()]
    provider.script += [refusal(429)] * 3 + [refusal(400)] * 3
    metered(PROGRAMS / "sdk_retries.py")
    found = turns()
    assert found["retried"] == [EXACT] * 3
    assert [turn[-1] for turn in found["failed"]][:3] == ["429", "400", "400"]
    attempts = Counter((step["member"], step["error"]) for step in box.steps("attempt"))
    assert attempts == {
        **{("retried", status): 1 for status in ("429", "500", "529", "503")},
        **{("failed", status): 3 for status in ("429", "400")},
    }
    assert [(turn[:3], bool(turn[-1])) for turn in found["failed"]] == [((0, 0, 0), True)] * 4
    assert b"SECRET" not in box.stored_bytes()


def test_a_call_that_is_cancelled_has_its_prompt_estimated(provider, metered, turns):
    provider.script.append(None)
    metered(PROGRAMS / "cancelled_call.py")
    assert turns() == {"": [(8, 0, 0, "tokenizer-approx", 1, "")]}


def test_the_provider_is_where_the_call_went(box, metered):
    metered(PROGRAMS / "six_providers.py")
    rows = sorted(box.steps("model", "model_turn"), key=lambda row: row["member"])
    assert [(row["provider"], row["cost"]) for row in rows] == [
        ("openai", 2_500_000_000),
        ("groq", 590_000_000),
        ("ollama", None),
        ("gateway.example", 2_500_000_000),
        ("openai:8000", None),
        ("localhost", None),
    ]
    assert rows[-1]["model"] == "smol.gguf"
    assert b"SECRET" not in box.stored_bytes()


@pytest.mark.extended
def test_other_endpoints(box, provider, metered, turns):
    queued = {"id": "resp_1", "object": "response", "model": "nova", "status": "queued", "output": []}
    done = {**queued, "status": "completed", "usage": {"input_tokens": 70, "output_tokens": 7}}
    provider.script += [
        Raw(
            {
                "model": "nova",
                "data": [{"embedding": [0.5]}],
                "usage": {"prompt_tokens": 5, "total_tokens": 5},
            }
        ),
        Raw({"embeddings": [{"values": [0.5]}]}),
        Raw({"text": "SECRET", "usage": {"type": "tokens", "input_tokens": 14, "output_tokens": 3}}),
        Raw([b"\xff\xfb\x90"], content_type="audio/mpeg"),
        *map(Raw, (queued, queued, done, done)),
        Raw({"data": []}),
        Raw({"input_tokens": 9}),
    ]
    metered(PROGRAMS / "other_endpoints.py")
    assert turns() == {
        "embedding": [(5, 0, 0, "host-native", 0, ""), (3, 0, 0, "tokenizer-approx", 0, "")],
        "audio": [(14, 0, 3, "host-native", 0, ""), (0, 0, 0, "host-native", 0, "")],
        "background": [(70, 0, 7, "host-native", 0, "")],
    }


@pytest.mark.extended
def test_middleware_that_calls_twice_is_billed_twice(metered, turns):
    metered(PROGRAMS / "middleware_calls_twice.py")
    assert turns() == {"": [EXACT] * 2}


def test_a_child_of_run_imports_next_to_nothing(box):
    loaded = box.python(PROGRAMS / "modules_of_the_patch.py").stdout.split()
    assert set(loaded) <= {"agenthood", "types", "collections", "fcntl", "importlib", *_COLLECTIONS_NEEDS}


_COLLECTIONS_NEEDS = ("itertools", "keyword", "operator", "reprlib", "warnings", "_operator", "_collections")


@pytest.mark.extended
def test_switched_off_it_records_nothing(box, metered):
    assert metered(PROGRAMS / "total_tokens.py", env={"AGENTHOOD_TELEMETRY": "0"}) == "1020\n"
    assert not (box.home / "ledger").exists()
