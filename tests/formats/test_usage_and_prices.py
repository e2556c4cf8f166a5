from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from hypothesis import given, settings
from hypothesis import strategies as st

from agenthood.config.settings import Price
from agenthood.formats.usage import read_model, read_usage
from agenthood.measure import catalog
from agenthood.measure.prices import PriceBook
from agenthood.model import Usage

WHEN = datetime(2026, 12, 15, 12, tzinfo=UTC)
TS = int(WHEN.timestamp() * 1000)
JUNE = int(datetime(2026, 6, 1, tzinfo=UTC).timestamp() * 1000)
NOVA = {"input": 2, "output": 10, "cacheRead": 0.2, "cacheWrite": 2.5, "cacheWrite1h": 4}
BOOK = PriceBook({"nova": Price(*NOVA.values()), "nova-1-mini": Price(1, 1), "reseller/nova-2": Price(0, 0)})

CHAT = {
    "model": "gpt-4o",
    "usage": {
        "prompt_tokens": 1000,
        "completion_tokens": 50,
        "total_tokens": 1050,
        "prompt_tokens_details": {"cached_tokens": 800},
        "completion_tokens_details": {"reasoning_tokens": 30},
    },
}
RESPONSES = {
    "model": "gpt-5",
    "usage": {
        "input_tokens": 1000,
        "output_tokens": 50,
        "total_tokens": 1050,
        "input_tokens_details": {"cached_tokens": 800},
        "output_tokens_details": {"reasoning_tokens": 30},
    },
}
MESSAGE = {
    "model": "claude-sonnet-4-5",
    "usage": {
        "input_tokens": 10,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 190,
        "output_tokens": 5,
    },
}
GEMINI = {
    "modelVersion": "gemini-2.5-pro",
    "usageMetadata": {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 30,
        "toolUsePromptTokenCount": 7,
    },
}


def test_sdk_objects_and_their_dicts_read_alike():
    from anthropic.types import Message
    from google.genai.types import GenerateContentResponse
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    for response, wire, model, buckets in [
        (ChatCompletion.construct(**CHAT), CHAT, "gpt-4o", (200, 800, 0, 50)),
        (Response.construct(**RESPONSES), RESPONSES, "gpt-5", (200, 800, 0, 50)),
        (Message.construct(**MESSAGE), MESSAGE, "claude-sonnet-4-5", (10, 800, 190, 5)),
        (GenerateContentResponse.model_validate(GEMINI), GEMINI, "gemini-2.5-pro", (47, 60, 0, 40)),
    ]:
        for form in (response, wire, response.model_dump(warnings=False)):
            assert (read_model(form), read_usage(form)[:4]) == (model, buckets)


@pytest.mark.parametrize(
    ("usage", "buckets"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": None}, (9, 0, 0, 2)),
        ({"prompt_tokens": 9, "total_tokens": 9}, (9, 0, 0, 0)),
        ({"prompt_tokens": 100, "prompt_cache_hit_tokens": 64, "completion_tokens": 1}, (36, 64, 0, 1)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}, (10, 0, 0, 35)),
        (
            {
                "total_input_tokens": 9,
                "total_cached_tokens": 4,
                "total_output_tokens": 2,
                "total_thought_tokens": 1,
            },
            (5, 4, 0, 3),
        ),
        (
            {
                "input_tokens": 9,
                "iterations": [
                    {"type": kind, "input_tokens": 9, "output_tokens": 1}
                    for kind in ("compaction", "message")
                ],
            },
            (18, 0, 0, 1),
        ),
        ({"prompt_eval_count": 26, "eval_count": 290}, (26, 0, 0, 290)),
    ],
)
def test_other_shapes_of_usage(usage, buckets):
    assert read_usage({"usage": usage})[:4] == buckets


def test_cache_reads_are_priced_as_cache_reads():
    usage = read_usage({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}})
    assert BOOK.cost("acme", "nova", usage, TS) == 380_000


def test_hour_long_cache_writes_have_their_own_price():
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 1_000_000}
    split = {"ephemeral_5m_input_tokens": 400_000, "ephemeral_1h_input_tokens": 600_000}
    assert BOOK.cost("", "nova", read_usage({**usage, "cache_creation": split}), TS) == 3_400_000_000
    assert BOOK.cost("", "nova", read_usage(usage), TS) == 2_500_000_000


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("", "nova-9"),
        ("", "nova-1"),
        ("", "acme/nova-2"),
        ("acme", "nova-2"),
        ("anthropic", "claude-sonnet-4-5-turbo"),
        ("google", "gemini-2.5-pro-ultra"),
        ("", "acme/gpt-4o"),
        ("ollama", "gpt-4o"),
        ("127.0.0.1", "gpt-oss-20b"),
        ("localhost", "deepseek-chat"),
    ],
)
def test_no_price_is_borrowed(provider, model):
    assert BOOK.cost(provider, model, Usage(input=1000), TS) is None


@pytest.mark.parametrize(
    ("provider", "model", "dollars_per_million"),
    [
        ("", "nova-1-mini-2026-01-31", 1),
        ("reseller", "nova-2", 0),
        ("OpenAI", "gpt-4o-2024-08-06", 2.5),
        ("", "openai/gpt-4o", 2.5),
        ("llm.example.com", "gpt-4o", 2.5),
        ("gemini", "models/gemini-2.5-pro", 1.25),
        ("google", "gemini-2.5-pro-preview-05-06", 1.25),
        ("google", "gemini-2.0-flash-001", 0.1),
        ("", "claude-sonnet-4-20250514", 3),
        ("anthropic", "claude-3-5-haiku-20241022", 0.8),
        ("vertex", "claude-sonnet-4@20250514", 3),
        ("bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3),
    ],
)
def test_names_aliases_and_dates_match(provider, model, dollars_per_million):
    assert BOOK.cost(provider, model, Usage(input=1000), JUNE) == round(dollars_per_million * 10**6)


def test_every_listed_model_is_found_by_its_own_name():
    providers = get_snapshot().providers
    listed = [
        (p.id, m.id) for p in providers for m in p.models if p.find_model(m.id, all_providers=providers) is m
    ]
    assert len(listed) > 500
    assert [pair for pair in listed if catalog.find(*pair) is None] == []


def test_the_users_price_overrides_the_table():
    assert (
        PriceBook({"GPT-4o": Price(1, 1)}).cost("openai", "gpt-4o-2024-08-06", Usage(input=10), TS) == 10_000
    )


def test_the_price_follows_the_date_and_the_service_tier():
    long_prompt = Usage(input=300_000)
    assert (
        BOOK.cost("", "claude-opus-4-6", long_prompt, int(datetime(2026, 3, 1).timestamp() * 1000))
        == 3 * 10**9
    )
    assert BOOK.cost("", "claude-opus-4-6", long_prompt, TS) == 15 * 10**8
    flex = read_usage({"service_tier": "flex", "usage": {"prompt_tokens": 1000}})
    assert BOOK.cost("openai", "gpt-5", flex, TS) == 625_000


def test_searches_and_audio_are_charged():
    searched = read_usage({"input_tokens": 1000, "server_tool_use": {"web_search_requests": 2}})
    assert BOOK.cost("anthropic", "claude-sonnet-4-5", searched, TS) == 3_000_000 + 20_000_000
    heard = read_usage(
        {"promptTokenCount": 1000, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 400}]}
    )
    assert BOOK.cost("google", "gemini-2.5-flash", heard, JUNE) == 600 * 300 + 400 * 1000


MODELS = [(p.id, m.id) for p in get_snapshot().providers for m in p.models if p.find_model(m.id) is m]
COUNT = st.integers(0, 300_000)


@settings(max_examples=400)
@given(st.sampled_from(MODELS), COUNT, COUNT, COUNT, COUNT, COUNT)
def test_costs_equal_the_librarys(pair, fresh, read, brief, hour, output):
    usage = Usage(fresh, read, brief + hour, output, hour)
    units = genai_prices.Usage(
        input_tokens=usage.prompt,
        cache_read_tokens=read,
        cache_write_tokens=brief + hour,
        cache_write_1h_tokens=hour,
        output_tokens=output,
    )
    theirs = genai_prices.calc_price(
        units, pair[1], provider_id=pair[0], genai_request_timestamp=WHEN
    ).total_price
    ours = PriceBook().cost(*pair, usage, TS)
    assert ours == pytest.approx(float(theirs) * 10**9, abs=2) or (ours is None and theirs == 0)


def test_usage_reaches_every_export_with_its_split(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url}, prices={"nova": NOVA})
    box.python(f"""
        import agenthood
        with agenthood.run("a"):
            agenthood.record_usage({MESSAGE}, provider="anthropic", model="nova")
    """)
    chat, run = collector.spans()
    assert (chat.name, chat.parent) == ("chat nova", run.id)
    assert chat.attributes["gen_ai.usage.input_tokens"] == 1000
    assert chat.attributes["gen_ai.usage.cache_read.input_tokens"] == 800
    assert not [key for key in run.attributes if key.startswith("gen_ai.usage")]
    metrics, sums = box.metrics(), udp.sums()
    for bucket, count in {"input": 10, "cache_read": 800, "cache_write": 190, "output": 5}.items():
        assert (
            metrics[f'agenthood_model_tokens_total{{bucket="{bucket}",model="nova",provider="anthropic"}}']
            == count
        )
        assert sums[f"agenthood.model.tokens|#provider:anthropic,model:nova,bucket:{bucket}"] == count
    assert metrics["agenthood_cost_usd_total"] == sums["agenthood.cost_usd_total"] == 0.000705


def test_an_unknown_price_is_never_free(box):
    done = box.python("""
        import agenthood, logging
        logging.basicConfig()
        for _ in range(2):
            agenthood.record_usage({"model": "nova-9", "usage": {"prompt_tokens": 2500}})
    """)
    assert done.stderr.count("no price is known") == 1
    totals = box.report("status")["totals"]
    assert (totals["total_tokens"], totals["cost_usd"], totals["cost_complete"]) == (5000, None, False)
    table = box.cli("status")
    assert "$0" not in table.stdout
    assert table.stderr.count("nova-9") == 1
    assert not [series for series in box.metrics() if "cost_usd" in series]


def test_a_response_without_usage_is_counted_as_a_fault(box):
    box.expect_faults()
    done = box.python("""
        import agenthood
        for junk in (None, "text", {"usage": {"prompt_tokens": -1}}, {"object": "chat.completion.chunk"}):
            agenthood.record_usage(junk)
    """)
    assert done.stderr == ""
    assert box.metrics()['agenthood_telemetry_errors_total{place="record_usage"}'] == 3


@pytest.mark.parametrize("tier", [(), (("speed", "fast"),)])
def test_a_kept_schedule_gives_the_lists_own_prices(tier):
    listed, kept = PriceBook(), PriceBook()
    kept.schedules = {(*pair, tier): listed.schedule(*pair, tier) for pair in [*MODELS, ("", "unheard-of")]}
    assert {0, 1, 2} <= {len(schedule) for schedule in kept.schedules.values()}
    for (provider, model, _), schedule in kept.schedules.items():
        changes = [start + step for start, _ in schedule[:-1] for step in (-1, 0)]
        for ts in (TS, TS + 8 * 3_600_000, JUNE, *changes):
            for usage in (Usage(900, 80, 70, 60, tier=tier), Usage(900_000, output=5, tier=tier)):
                assert kept.cost(provider, model, usage, ts) == listed.cost(provider, model, usage, ts)
