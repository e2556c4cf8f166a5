import pytest

from agenthood.config.settings import Price
from agenthood.reports.usage.counters import add_host_usage
from agenthood.store.log_index.index import open_index
from agenthood.store.log_index.query import Selection
from agenthood_exporters.counters import Counters
from tests.hosts.logs.made_up import reply, write


def served(user):
    counters = Counters()
    with user.settings() as settings:
        add_host_usage(counters, settings)
    return {
        model: (row["input"], row.get("cost"), row.get("unpriced"))
        for (_, model), row in counters.rows("host").items()
    }


def test_host_usage_is_served_only_when_asked_for_and_as_series_of_its_own(box, user):
    write(user.claude / "s1.jsonl", reply("m1", 1000, 10, model="claude-haiku-4-5"))
    assert box.metrics() == {}
    box.configure(metricsExport={"type": "prometheus", "hostUsage": True})
    found = box.metrics()
    assert all(name.startswith("agenthood_host_usage_") for name in found)
    labels = 'model="claude-haiku-4-5",platform="claude-code"'
    assert found[f'agenthood_host_usage_tokens_total{{bucket="input",{labels}}}'] == 1000
    assert found[f"agenthood_host_usage_cost_usd_total{{{labels}}}"] == pytest.approx(0.00105)
    assert "host_usage" not in box.cli("metrics", "--print", env={"AGENTHOOD_TELEMETRY": "0"}).stdout


def test_counters_never_go_down_and_a_new_price_is_not_todays_spend(user):
    path = write(user.claude / "s1.jsonl", first := reply("m1", 100, timestamp="2026-04-01T10:00:00Z"))
    user.prices = {}
    assert served(user) == {"nova": (100, None, 1)}
    user.prices = {"nova": Price(input=2, output=2)}
    write(path, second := reply("m2", 10, timestamp="2026-04-01T11:00:00Z"), mode="a")
    assert served(user) == {"nova": (110, 20_000, 1)}
    user.prices = {"nova": Price(input=1, output=1)}
    assert served(user) == {"nova": (110, 20_000, 1)}
    first["message"]["usage"]["input_tokens"] = 60
    write(path, first, second)
    assert served(user) == {"nova": (110, 20_000, 1)}
    write(path, reply("m3", 5), mode="a")
    assert served(user) == {"nova": (115, 25_000, 1)}


def test_a_scrape_with_nothing_new_adds_nothing_up_and_none_waits_for_a_scan(user, monkeypatch):
    path = write(user.claude / "s1.jsonl", reply("m1", 100))
    first = served(user)
    with monkeypatch.context() as patched:
        patched.delattr(Selection, "subtotals")
        assert served(user) == first
    write(path, reply("m2", 5), mode="a")
    with open_index(user.env["AGENTHOOD_HOME"]) as index, index.alone():
        assert served(user) == first
    assert served(user)["nova"][0] == 105
