"""`agenthood prices`, a newer list, and discounts."""

import json
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import genai_prices
import msgspec
import pytest
from genai_prices.data import providers

from agenthood.config.settings import Discount, Price
from agenthood.measure.prices import catalog, lists, update
from agenthood.measure.prices.book import PriceBook
from agenthood.records import Step, Usage, now_ms
from tests.hosts.logs.made_up import reply, write

CALL = "import agenthood; agenthood.record_usage({'model': %r, 'usage': {'prompt_tokens': 10**5}})"


def listing(**dollars):
    models = [
        {"id": name, "match": {"or": [{"equals": name}]}, "prices": {"input_mtok": each, "output_mtok": 1}}
        for name, each in ((name.replace("_", "-"), each) for name, each in dollars.items())
    ]
    return json.dumps([{"id": "anthropic", "name": "Anthropic", "api_pattern": "none", "models": models}])


BAD_MATCH = listing(a=1).replace('{"equals": "a"}', '{"regex": "("}')


def rate(box, name, **options):
    row = box.report("prices", name, **options)["rows"][0]
    return row["input"], row["source"]


@pytest.fixture
def served(box):
    """The URL of the file list.json in the working folder."""
    handler = partial(SimpleHTTPRequestHandler, directory=box.work)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/list.json"
        server.shutdown()


def test_a_downloaded_list_prices_programs_and_earlier_calls_and_changes_no_known_cost(box, served):
    def costs():
        return [box.report(*command)["totals"]["cost_usd"] for command in (["status"], ["usage", "report"])]

    def spend(number):
        for name in ("claude-nova-9", "claude-haiku-4-5"):
            box.python("-c", CALL % name)
            write(
                box.user / ".claude/projects/p/s.jsonl", reply(f"{name}{number}", 10**5, model=name), mode="a"
            )

    spend(1)
    assert costs() == [0.1, 0.1]
    (box.work / "list.json").write_text(listing(claude_nova_9=20, claude_haiku_4_5=5))
    assert "2 models" in box.cli("prices", "update", served).stderr
    assert costs() == [2.1, 2.1]
    spend(2)
    assert [step["cost"] for step in box.steps("model")][2:] == [2 * 10**9, 5 * 10**8]
    assert costs() == [4.6, 4.6]
    assert rate(box, "gpt-4o") == (2.5, f"genai-prices {genai_prices.__version__}")


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "<html>",
        "[]",
        '{"gpt-4o": {}}',
        listing(a=1)[:-9],
        listing(a=-1),
        listing(a="NaN"),
        BAD_MATCH,
    ],
)
def test_a_bad_list_changes_nothing(box, served, text):
    (box.work / "good.json").write_text(listing(claude_nova_9=20), encoding="utf-16")
    box.cli("prices", "update", "good.json")
    before = box.stored_bytes()
    if text is not None:
        (box.work / "list.json").write_text(text)
    for source in (served, "list.json"):
        assert "nothing was changed" in box.cli("prices", "update", source, code=1).stderr
    assert box.stored_bytes() == before


def test_a_newer_package_outranks_the_saved_list_and_a_damaged_one_is_named(box):
    (box.work / "list.json").write_text(listing(claude_nova_9=20, claude_haiku_4_5=5))
    box.cli("prices", "update", "list.json")
    assert rate(box, "claude-haiku-4-5") == (5, "the saved list")
    saved = box.home / "price-list.json"
    saved.write_text(json.dumps({**json.loads(saved.read_text()), "package": "0.4.1", "ts": 0}))
    assert (rate(box, "claude-haiku-4-5")[0], rate(box, "claude-nova-9")[0]) == (1, 20)
    assert box.report("prices")["lists"][1]["age_days"] == now_ms() // 86_400_000
    saved.write_text("{")
    assert rate(box, "claude-haiku-4-5")[0] == 1
    assert "cannot be read" in " ".join(box.cli("doctor", code=1).stdout.split())


def test_a_projects_folder_cannot_bring_a_list(box):
    (box.work / "list.json").write_text(listing(claude_haiku_4_5=5))
    box.cli("prices", "update", "list.json")
    (project := box.work / ".agenthood").mkdir()
    (box.home / "price-list.json").rename(project / "price-list.json")
    box.cli("run", "agent", "--", "python", "-c", CALL % "claude-haiku-4-5", env={"AGENTHOOD_HOME": None})
    assert box.report("status", env={"AGENTHOOD_HOME": None})["totals"]["cost_usd"] == 0.1


def test_saving_loses_nothing_of_the_installed_list():
    again = lists.parse(msgspec.json.decode(msgspec.json.encode(update._as_json(providers))))
    assert update._try_out(again) > 2000
    for ours, theirs in zip(again, providers, strict=True):
        assert (ours.model_match, ours.fallback_model_providers) == (
            theirs.model_match,
            theirs.fallback_model_providers,
        )
        for one, other in zip(ours.models, theirs.models, strict=True):
            assert (one.match, one.prices, one.price_variants) == (
                other.match,
                other.prices,
                other.price_variants,
            )


def test_a_unit_that_only_a_newer_list_knows_is_not_free():
    (seller,) = lists.parse(json.loads(listing(a=1).replace("put_mtok", "put_dreams")))
    assert "input_dreams" in catalog.rates(catalog.Listing("anthropic", seller.models[0]), 0, ())[0][1]


def test_prices_shows_each_rate_and_its_source(box):
    box.configure(
        prices={"nova": {"input": 2, "output": 10}},
        modelAliases={"azure/prod": "deepseek-v3.2"},
        discounts={"azure": {"percent": 50}},
    )
    box.python("-c", CALL % "nameless")
    done = box.cli("prices")
    assert {line.split()[0]: line.rpartition("  ")[2] for line in done.stdout.splitlines()[2:]} == {
        "nova": "config",
        "nameless": "no price",
        "prod": f"genai-prices {genai_prices.__version__}, borrowed from deepseek/deepseek-v3.2, -50%",
    }
    assert "azure are 50% lower" in done.stderr
    assert "azure are 50% lower" in " ".join(box.cli("doctor", code=None).stdout.split())
    rows = box.report("prices", "openai/gpt-5")["rows"]
    assert {(None, 1.25), ("flex", 0.625), ("priority", 2.5)} <= {(row["tier"], row["input"]) for row in rows}
    assert "no price is known for nameless" in box.cli("prices", "nameless", code=1).stderr


def test_a_discount_is_for_one_providers_list_prices_alone():
    book = PriceBook(
        {"nova": Price(1, 1)}, {"prod": "gpt-4o"}, {"OpenAI": Discount(20), "bedrock": Discount(-10)}
    )

    def cost(provider, model, charge=None):
        book.price(step := Step(0, "model", provider=provider, model=model, input_tokens=1000, cost=charge))
        return step.cost

    assert cost("openai", "gpt-4o") == cost("", "gpt-4o") == cost("openai", "prod") == 2_000_000
    assert (cost("azure", "gpt-4o"), cost("aws", "amazon.nova-pro-v1:0")) == (2_500_000, 880_000)
    assert (cost("openai", "nova"), cost("openai", "gpt-4o", 777)) == (1_000_000, 777)
    assert book.cost("openai", "gpt-4o", Usage(1000), 0, summed=2) == 2_000_000


def test_a_discount_on_hosts_logs_spares_a_stated_charge(box):
    write(
        box.user / ".claude/projects/p/s.jsonl",
        *(reply(name, 10**5, model="claude-haiku-4-5") for name in "ab"),
    )
    box.configure(discounts={"anthropic": {"percent": 25}})
    assert box.report("usage", "report")["totals"]["cost_usd"] == 0.15
    with closing(sqlite3.connect(box.home / "ledger" / "usage.db")) as db, db:
        db.execute("UPDATE requests SET charged = 1 WHERE key = (SELECT min(key) FROM requests)")
    assert box.report("usage", "report")["totals"]["cost_usd"] == 0.175
    assert box.report("explain", "last")["totals"]["cost_usd"] == 0.175
    box.configure(discounts={"anthropic": {"percent": 150}})
    assert "discounts.anthropic.percent is 150" in box.cli("prices", code=1).stderr


def test_a_borrowed_rate_in_a_hosts_log_is_marked_until_the_user_gives_one(box):
    name = "us-gov.anthropic.claude-sonnet-5"
    write(box.user / ".claude/projects/p/s.jsonl", reply("a", 1000, model=name))
    assert box.report("usage", "report")["totals"]["borrowed_calls"] == 1
    box.configure(prices={name: {"input": 2.4, "output": 12}})
    assert box.report("usage", "report")["totals"]["cost_complete"]


@pytest.mark.parametrize(("category", "dollars"), [("cyber", 0), ("bio", 0.1)])
def test_a_refusal_in_a_hosts_log_costs_what_a_metered_one_does(box, category, dollars):
    line = reply("a", 10**5, model="claude-haiku-4-5", stop="refusal")
    line["message"]["stop_details"] = {"category": category}
    write(box.user / ".claude/projects/p/s.jsonl", line)
    assert box.report("usage", "report")["totals"]["cost_usd"] == dollars
