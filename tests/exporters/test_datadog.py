"""Datagrams against Datadog's own client, servers that truncate, small sockets and the bill."""

import re
import socket
from contextlib import closing
from pathlib import Path

import pytest

from agenthood.records import Step
from agenthood.store.ledger.tally import tally
from agenthood_exporters import datagrams
from agenthood_exporters.counters import Counters, LabelLimit
from agenthood_exporters.datagrams import Target
from agenthood_exporters.statsd import StatsdExporter
from tests.support.ledgers import call, model, run, share
from tests.support.receivers import Datagrams, wait_for
from tests.support.sandbox import ROOT

PROGRAMS = Path(__file__).parent / "programs"
RUN = PROGRAMS / "empty_run.py"


def counted(*records, exported=()):
    tally(records, increments := Counters(), LabelLimit(), exported)
    return increments


def pushed(udp, flavor, *records, exported=()):
    with closing(StatsdExporter(Target(port=udp.port), flavor, pytest.fail, exported)) as exporter:
        exporter.push(counters := counted(*records, exported=exported))
        exporter.push_gauges(counters)
    return udp.lines()


def test_a_datagram_is_byte_for_byte_the_official_clients(box, udp):
    env = {
        "DD_ENTITY_ID": "pod-1",
        "DD_EXTERNAL_ENV": "it-false,cn-app,pu-1",
        "DATADOG_TAGS": "team:a,tier:web",
        "DD_ENV": "prod",
    }
    box.python(
        PROGRAMS / "datadog_client.py",
        udp.port,
        env=env,
    )
    box.configure(metricsExport=udp.export)
    box.python(RUN, env=env)
    theirs, ours = udp.packets()[:2]
    assert ours == theirs and "dd.internal.entity_id:pod-1" in ours and "|e:it-false" in ours


def test_the_variables_cannot_break_a_datagram(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(RUN, env={"DD_EXTERNAL_ENV": "a|b\nc", "DATADOG_TAGS": "x:y|c\nz", "DD_CARDINALITY": "low"})
    assert udp.lines()[0] == "agenthood.member.invocations:1|c|#member:m,x:ycz|e:abc|card:low"


def test_a_server_that_truncates_still_gets_the_whole_cost_from_short_processes(box, udp):
    box.configure(metricsExport={**udp.export, "flavor": "plain"})
    for tokens in (1, 3, 7):
        box.python(PROGRAMS / "small_call.py", tokens)
    values = [re.split("[:|]", line)[1] for line in udp.lines() if "cost_nano_usd" in line]
    assert sum(map(int, values)) == sum(step["cost"] for step in box.steps("model")) == 11 * 150 + 3 * 600


def test_plain_names_stay_and_the_servers_view_has_its_own(udp):
    calls = [call(1, member="m", server="docs", seen_by=view) for view in ("agent", "server")]
    assert {line for line in pushed(udp, "plain", model(1, member="m"), *calls) if ".calls:" in line} == {
        "agenthood.model.openai.gpt-4o.calls:1|c",
        "agenthood.tool.m.docs.search.calls:1|c",
        "agenthood.served_tool.m.docs.search.calls:1|c",
    }


def test_only_listed_labels_are_tags_and_gauges_have_none(udp):
    lines = pushed(
        udp, "datadog", run(1, "m", labels={"tenant": "acme", "user": "u"}), run(1, "m"), exported=["tenant"]
    )
    assert [line for line in lines if "invocations" in line or "success" in line] == [
        "agenthood.member.invocations:1|c|#member:m",
        "agenthood.member.invocations:1|c|#member:m,tenant:acme",
        "agenthood.member.success_rate:1.0|g|#member:m",
    ]


def test_an_open_runs_cost_and_a_killed_run_are_gauges(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(PROGRAMS / "killed_run.py", code=-9)
    box.python(PROGRAMS / "flush_in_a_run.py")
    assert "agenthood.member.unfinished_runs:1|g|#member:killed" in udp.lines()
    costs = [line for line in udp.lines() if "open_run" in line]
    assert costs == [f"agenthood.member.open_run_cost_usd:{cost}|g|#member:m" for cost in (0.15, 0.0)]


BUSY = [*(call(1, f"tool{number}") for number in range(50)), model(1, member="m"), run(1, "m", "failed")]


def test_a_unix_socket_that_is_read_gets_everything(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(datagrams, "ROOM_WAIT", 60)
    path = str(tmp_path_factory.mktemp("s") / "dsd")
    with (
        closing(Datagrams(path)) as agent,
        closing(StatsdExporter(Target(path=path), "datadog", pytest.fail)) as exporter,
    ):
        exporter.push(counted(*BUSY))
        wait_for(lambda: sum(count for name, count in agent.sums().items() if "tool.calls" in name) == 50)


def test_a_unix_socket_that_is_not_read_gets_runs_and_cost_and_is_waited_for_once(
    tmp_path_factory, monkeypatch
):
    path, dropped = str(tmp_path_factory.mktemp("s") / "dsd"), []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as agent:
        agent.bind(path)
        with closing(StatsdExporter(Target(path=path), "datadog", dropped.append)) as exporter:
            for _ in range(10):  # more than any system's queue
                exporter.push(counted(*BUSY))
            monkeypatch.setattr(datagrams, "pause", lambda _: pytest.fail("waited again"))
            exporter.push(counted(*BUSY))
        first = [agent.recv(2000).decode().partition(":")[0] for _ in range(7)]
    assert first[:2] == ["agenthood.member.invocations", "agenthood.member.failures"]
    assert all("cost" in name for name in first[2:]) and dropped


def test_the_manuals_example_of_billable_series_is_what_is_sent(udp):
    of = {"member": "m"}
    tools = [f"tool{number}" for number in range(5)]
    lines = pushed(
        udp,
        "datadog",
        run(1, "m", cost=1),
        run(1, "m", "failed"),
        model(1, cache_read_tokens=1, cache_write_tokens=1, duration_us=1, first_token_us=1, **of),
        *(call(1, name, run="r", **of) for name in tools),
        *(call(1, name, scope="tool_defs", run="r", duration_us=None, **of) for name in tools),
        *(share(1, name, 1, 1, **of) for name in tools),
        *(Step(1, "share", cause=cause, cost=1, **of) for cause in ("start", "user", "assistant")),
    )
    series = {re.sub(r":[^|]+", "", line, count=1) for line in lines}
    distributions = sum("|d" in each for each in series)
    billed = len(series) + 4 * distributions
    page = " ".join((ROOT / "docs" / "datadog.md").read_text().split())
    assert f"{billed} custom metrics on each host, or {billed + 5 * distributions} with" in page
