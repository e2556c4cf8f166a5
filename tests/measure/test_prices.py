"""Which price a model gets, checked against genai-prices' own arithmetic."""

import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from genai_prices.data_units import unit_data

from agenthood.config.settings import Price
from agenthood.formats import registry
from agenthood.measure.prices import catalog
from agenthood.measure.prices.book import PriceBook
from agenthood.records import Step, Usage

WHEN = datetime(2026, 12, 15, 12, tzinfo=UTC)
TS = int(WHEN.timestamp() * 1000)
JUNE = int(datetime(2026, 6, 1, tzinfo=UTC).timestamp() * 1000)
NOVA = {"input": 2, "output": 10, "cacheRead": 0.2, "cacheWrite": 2.5, "cacheWrite1h": 4}
BOOK = PriceBook({"nova": Price(*NOVA.values()), "nova-1-mini": Price(1, 1), "reseller/nova-2": Price(0, 0)})


def read_usage(response):
    return registry.summarize(response)[1].iterations()[0].usage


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
        ({"input_tokens": 9, "cache_read_tokens": 4, "output_tokens": 1}, (5, 4, 0, 1)),
        ({"inputTokens": 9, "cacheWriteInputTokens": 4, "outputTokens": 1}, (9, 0, 4, 1)),
        ({"billed_units": {"input_tokens": 9.0}, "tokens": {"input_tokens": 500}}, (9, 0, 0, 0)),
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
        ("lmstudio", "gpt-4o"),
        ("team-relay", "openai/gpt-oss-20b"),
        ("team-relay", "deepseek-ai/deepseek-v3"),
        ("gpu.example.com", "mistral-7b"),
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
        ("aws", "us.amazon.nova-pro-v1:0", 0.8),
        ("", "us.amazon.nova-pro-v1:0", 0.8),
        ("aws", "us.meta.llama3-3-70b-instruct-v1:0", 0.72),
        ("litellm", "bedrock/us.anthropic.claude-sonnet-4-6", 3.3),
        ("", "ft:gpt-4o-mini-2024-07-18:acme:support:a1b2", 0.3),
        ("anthropic", "claude-opus-4-6[1m]", 5),
        ("team-relay", "gpt-4o", 2.5),
        ("litellm", "anthropic/claude-sonnet-4-6", 3),
        ("litellm", "groq/llama-3.3-70b-versatile", 0.59),
        ("opencode", "claude-sonnet-4-6", 3),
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


def test_an_alias_gives_a_deployment_its_models_price():
    book = PriceBook(
        {"nova": Price(7, 7)},
        {"Prod": "gpt-4o", "azure/mine": "nova", "fast": "groq/llama-3.3-70b-versatile"},
    )
    costs = [book.cost("azure", name, Usage(input=1000), TS) for name in ("prod", "mine", "fast", "other")]
    assert costs == [2_500_000, 7_000_000, 590_000, None]
    book.price(step := Step(TS, "model", provider="azure", model="prod", input_tokens=1000))
    assert (step.model, step.cost) == ("prod", 2_500_000)


def test_units_with_no_rate_are_unpriced():
    assert BOOK.cost("openai", "whisper-1", Usage(input=9), TS) is None
    assert BOOK.cost("openai", "gpt-4o", Usage(extras=(("audio_seconds", 9),)), TS) is None


MODELS = [(p.id, m.id) for p in get_snapshot().providers for m in p.models if p.find_model(m.id) is m]


def test_costs_equal_the_librarys():
    dice, compared = random.Random(1), 0
    for provider, model in MODELS:
        info = catalog.find(provider, model).info
        for tier in [
            {},
            *(
                each.when
                for each in info.price_variants or ()
                if not each.constraint or each.constraint.active(WHEN)
            ),
        ]:
            fresh, read, brief, hour, output = (dice.randrange(1000, 200_000) for _ in range(5))
            rates = vars(info.get_prices(WHEN, tier))
            own = [name for name, unit in unit_data.items() if rates.get(unit["price_key"])]
            extras = {
                name: 20 if name.startswith("cache") or "annotated" in name else 60
                for name in own
                if not name.endswith("_tokens")
                or any(kind in name for kind in ("audio", "image", "video", "citation"))
                if name != "requests"
            }
            usage = Usage(
                fresh, read, brief + hour, output, hour, 70, tuple(extras.items()), tuple(tier.items())
            )
            buckets = {
                "cache_read_tokens": read,
                "cache_write_tokens": brief + hour,
                "cache_write_1h_tokens": hour,
            }
            units = genai_prices.Usage(
                input_tokens=usage.prompt,
                output_tokens=output,
                output_reasoning_tokens=70,
                **buckets,
                **extras,
            )
            theirs = info.get_prices(WHEN, tier).calc_price(units)["total_price"]
            assert BOOK.cost(provider, model, usage, TS) == pytest.approx(float(theirs) * 10**9, abs=2), (
                model,
                tier,
            )
            compared += 1
    assert compared > 2000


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
