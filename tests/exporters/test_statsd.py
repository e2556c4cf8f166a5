import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.receivers import Datagrams

PROGRAMS = Path(__file__).parent / "programs"
RUN = PROGRAMS / "named_run.py"


def values(udp, name):
    return [float(line.split(":")[1].split("|")[0]) for line in udp.lines() if line.startswith(name + ":")]


def test_datadog_flavor_sends_one_tagged_metric_per_datagram(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(RUN, env={"DD_ENV": "prod", "DD_SERVICE": "bots", "DD_VERSION": "1.2"})
    unified = ",env:prod,service:bots,version:1.2"
    assert sorted(re.sub(r"(duration\w*):[^|]+", r"\1:N", line) for line in udp.lines()) == [
        f"agenthood.{line}{unified}"
        for line in (
            "member.duration:N|d|#member:the-scribe",
            "member.duration_ms_avg:N|g|#member:the-scribe",
            "member.invocations:1|c|#member:the-scribe",
            "member.success_rate:1|g|#member:the-scribe",
            "tool.calls:1|c|#member:the-scribe,tool:search,seen_by:agent",
            "tool.duration:N|d|#tool:search,seen_by:agent",
            "tool.tokens:1|c|#member:the-scribe,tool:search,seen_by:agent,direction:input",
            "tool.tokens:2|c|#member:the-scribe,tool:search,seen_by:agent,direction:output",
        )
    ]


def test_plain_flavor_has_no_extensions(box, udp):
    box.configure(metricsExport={**udp.export, "flavor": "plain"})
    box.python(
        RUN, env={"DD_ENV": "prod", "DD_EXTERNAL_ENV": "x", "DATADOG_TAGS": "a:b", "DD_ENTITY_ID": "e"}
    )
    assert all(re.fullmatch(r"[\w.-]+:[\d.e-]+\|(c|g|ms)", line) for line in udp.lines())
    assert "agenthood.member.the-scribe.invocations:1|c" in udp.lines()
    assert "agenthood.tool.the-scribe.none.search.output.tokens:2|c" in udp.lines()


@pytest.mark.parametrize(
    ("flavor", "line"),
    [
        ("datadog", "agenthood.member.invocations:1|c|#member:a_b_c_d"),
        ("plain", "agenthood.member.a_b_c_d.invocations:1|c"),
    ],
)
def test_separators_in_a_name_stay_text(box, udp, flavor, line):
    box.configure(metricsExport={**udp.export, "flavor": flavor})
    box.python(RUN, "a|b,c\nd")
    assert line in udp.lines()


@pytest.mark.parametrize("flavor", ["datadog", "plain"])
def test_long_and_foreign_names_stay_bounded_and_distinct(box, udp, flavor):
    box.configure(metricsExport={**udp.export, "flavor": flavor})
    box.python(PROGRAMS / "long_names.py")
    assert len([series for series in udp.sums() if "invocations" in series]) == 4
    assert max(len(packet.encode()) for packet in udp.packets()) <= 1432


def test_gauges_are_lifetime_values_across_processes_and_folds(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(PROGRAMS / "failed_run.py", code=1)
    box.python(PROGRAMS / "runs_around_other_processes.py")
    rates = values(udp, "agenthood.member.success_rate")  # a process sends them at most once a second
    assert set(rates) <= {0, 1 / 2, 2 / 3, 3 / 4, 4 / 5} and (rates[:3], rates[-1]) == (
        [0, 1 / 2, 2 / 3],
        4 / 5,
    )
    assert values(udp, "agenthood.member.invocations") == [1] * 5
    assert (
        values(udp, "agenthood.member.duration_ms_avg")[-1]
        == box.report("status")["totals"]["duration_ms_avg"]
    )


def test_many_durations_are_sampled_and_counters_are_not(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(PROGRAMS / "many_durations.py")
    assert udp.sums()["agenthood.tool.calls|#member:a,tool:len,seen_by:agent"] == 3200
    durations = [line for line in udp.lines() if line.startswith("agenthood.tool.duration")]
    rates = [float(re.search(r"\|@([^|]+)", f"{line}|@1")[1]) for line in durations]
    assert min(rates) < 1 and sum(1 / rate for rate in rates) == pytest.approx(3200)


@pytest.mark.parametrize(
    "stray",
    [
        {"DD_DOGSTATSD_URL": "udp://[broken"},
        {"DD_DOGSTATSD_URL": "http://127.0.0.1"},
        {"DD_DOGSTATSD_URL": ""},
        {"DD_DOGSTATSD_PORT": "tcp://127.0.0.1:8125"},
        {"DD_TELEMETRY_HOST": "127.0.0.1", "DD_TELEMETRY_PORT": "x"},
        {"DD_DOGSTATSD_DISABLE": "1"},
        {"DD_CARDINALITY": "nonsense", "DATADOG_CARDINALITY": "x"},
    ],
)
def test_stray_datadog_variables_change_nothing(box, udp, stray):
    box.configure(metricsExport=udp.export)
    done = box.python(RUN, env=stray)
    assert done.stderr == ""
    assert "agenthood.member.invocations:1|c|#member:the-scribe" in udp.lines()


def test_datadogs_variables_give_the_address(box, udp, tmp_path_factory):
    box.configure(metricsExport={"type": "statsd"})
    box.python(RUN, env={"DD_DOGSTATSD_URL": f"udp://127.0.0.1:{udp.port}"})
    box.python(RUN, env={"DD_AGENT_HOST": "localhost", "DD_DOGSTATSD_PORT": udp.port})
    assert udp.sums()["agenthood.member.invocations|#member:the-scribe"] == 2
    path = str(tmp_path_factory.mktemp("s") / "dsd")
    with closing(Datagrams(path)) as unix:
        box.python(RUN, env={"DD_DOGSTATSD_URL": f"unix://{path}"})
        assert unix.sums()["agenthood.member.invocations|#member:the-scribe"] == 1


def test_a_hung_resolver_holds_up_no_run_and_a_moved_address_is_followed(box, udp):
    box.expect_faults()
    box.configure(metricsExport={**udp.export, "host": "agent.invalid"})
    done = box.python(PROGRAMS / "moving_resolver.py", udp.port)
    assert done.stderr == ""
    assert udp.sums()["agenthood.member.invocations|#member:moved"] == 10
    assert box.report("status")["totals"]["runs"] == 50
    assert {fault["error"] for fault in box.steps("fault")} == {"UnresolvedHost"}
