"""A reply gives exactly its tokens, or is marked."""

import json
import lzma
from collections import defaultdict
from pathlib import Path

import pytest

from tests.formats.samples import BEDROCK, CHAT, GEMINI, MESSAGES, reply
from tests.integrations.clients.formats import as_sse
from tests.support.sandbox import ROOT

PROGRAMS = Path(__file__).parent / "programs"
EXCHANGES = ROOT.parent / "shared/exchanges/exchanges.jsonl.xz"
BUCKETS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


@pytest.mark.extended
@pytest.mark.shared
@pytest.mark.skipif(not EXCHANGES.exists(), reason="the recorded exchanges are not beside the repository")
def test_every_recorded_exchange_gives_exactly_its_tokens(box):
    box.python(PROGRAMS / "replay_exchanges.py", EXCHANGES)
    steps, wrong = defaultdict(list), {}
    for step in box.steps("model"):
        steps[int(step["member"])].append(step)
    with lzma.open(EXCHANGES) as lines:
        for number, exchange in enumerate(map(json.loads, lines)):
            got = [sum(step[bucket] for step in steps[number]) for bucket in BUCKETS]
            if exchange["tokens"] not in (got, sum(got)):
                wrong[exchange["source"]] = got, exchange["tokens"]
    assert (number + 1, wrong) == (1767, {})
    # A compound stream of Groq's, and a stream of Gemini's whose last total leaves out an earlier count.
    assert sum("mismatched" in step["doubts"] for each in steps.values() for step in each) == 2


def read(url, body):
    billed = reply(url, body).summary().iterations()
    return tuple(sum(each.usage[at] for each in billed) for at in range(4)), billed[0].mismatched


def details(**counts):
    return {"prompt_tokens_details": counts}


@pytest.mark.parametrize(
    ("prompt", "total", "more", "tokens", "marked"),
    [
        (10_000, 10_100, {"num_cached_tokens": 9000}, (1000, 9000, 0, 100), False),
        (2010, 2110, details(cached_tokens=2000, cache_write_tokens=2000), (10, 2000, 0, 100), False),
        (2010, None, details(cached_tokens=2000, cache_write_tokens=2000), (10, 2000, 0, 100), False),
        (1000, 1100, details(cache_creation_input_tokens=900), (100, 0, 900, 100), False),
        (1000, 1400, {"cache_read_input_tokens": 300}, (1000, 300, 0, 100), False),
        (1000, 1140, {"completion_tokens_details": {"reasoning_tokens": 40}}, (1000, 0, 0, 140), False),
        (1000, None, {"reasoning_tokens": 400}, (1000, 0, 0, 500), False),
        (1000, 1100, {"prompt_cache_miss_tokens": 1000}, (1000, 0, 0, 100), False),
        (1000, 1100, {"kv_cache_reused_tokens": 600}, (1000, 0, 0, 100), True),
        (1000, 1100, {"cache": {"read": 600}}, (1000, 0, 0, 100), True),
        (1000, 1100, {"citation_tokens": 50, "reasoning_tokens": 20}, (1000, 0, 0, 170), False),
        (1000, 1600, {}, (1000, 0, 0, 600), True),
        (1000, 700, {}, (1000, 0, 0, 100), True),
    ],
)
def test_a_total_decides_what_each_figure_includes(prompt, total, more, tokens, marked):
    usage = {"prompt_tokens": prompt, "completion_tokens": 100, "total_tokens": total, **more}
    assert read(CHAT, {"model": "nova", "usage": usage}) == (tokens, marked)


@pytest.mark.parametrize("total", [15, 99])
def test_every_format_with_a_total_is_checked_against_it(total):
    gemini = {"promptTokenCount": 10, "candidatesTokenCount": 3, "thoughtsTokenCount": 2}
    for url, body in {
        GEMINI: {"usageMetadata": {**gemini, "totalTokenCount": total}},
        MESSAGES: {"usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": total}},
        f"{BEDROCK}/converse": {"usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": total}},
    }.items():
        assert read(url, body) == ((10, 0, 0, 5), total == 99)


@pytest.mark.parametrize("repeats", [True, False])
def test_a_compound_streams_parts_count_only_if_they_add_up(repeats):
    total = {"prompt_tokens": 5000, "completion_tokens": 300, "total_tokens": 5300}
    part = total if repeats else {name: count // 4 for name, count in total.items()}
    groq = {"usage": total, "usage_breakdown": {"models": [{"model": "llama", "usage": part}] * 4}}
    last = {"choices": [{"finish_reason": "stop"}], "x_groq": groq}
    assert read(CHAT, [as_sse(last)]) == ((5000, 0, 0, 300), repeats)


def test_mistrals_cached_tokens_have_their_own_price(box):
    usage = {"prompt_tokens": 10_000, "num_cached_tokens": 9000, "completion_tokens": 100}
    response = {"model": "mistral-medium-latest", "usage": usage}
    box.python("-c", f"import agenthood; agenthood.record_usage({response})")
    assert box.report("status")["totals"]["cost_usd"] == 0.0036
