"""A call has the labels of its own task, or else those of its run, and never another tenant's."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood.core.labels import RunLabels

TENANTS = Path(__file__).parent / "programs" / "tenants.py"


def tenant(row):
    return (row["labels"] or {}).get("tenant", "-")


@pytest.mark.parametrize(
    ("case", "of_calls", "of_runs"),
    [
        ("gathered", "abc-", "-"),
        ("one_task_labels", "aa", "a"),
        ("one_task_differs_from_its_run", "abaa", "a"),
        ("relabelled", "abac", "c"),
        ("after_the_end", "a-b", "-ab"),
        ("shared_thread", "a-", ""),
        ("one_after_another", "a-baba", "--"),
        ("interleaved_generators", "ab-", "ab"),
    ],
)
def test_labels_follow_the_task_that_set_them(box, case, of_calls, of_runs):
    box.python(TENANTS, case)
    calls = sorted(box.steps("model"), key=lambda call: call["input_tokens"])
    assert "".join(map(tenant, calls)) == of_calls
    assert "".join(sorted(map(tenant, box.runs()))) == of_runs


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from("abc"))))
def test_a_run_never_has_a_value_that_one_of_its_tasks_contradicts(changes):
    labels, own = RunLabels(None), {}
    for task, value in changes:
        labels.take({"tenant": value}, task, {})
        own[task] = value
        if len(own) == 1:
            assert labels.current == {"tenant": value}
        elif len(set(own.values())) > 1:
            assert labels.current is None


def test_a_running_run_shows_the_labels_that_it_has_set(box):
    (row,) = json.loads(box.python(TENANTS, "running").stdout)["rows"]
    assert (row["outcome"], row["labels"]) == ("running", {"tenant": "a"})


@pytest.mark.parametrize("switch", ["1", "0"])
def test_current_run_is_the_innermost_handle_even_with_telemetry_off(box, switch):
    box.python(TENANTS, "handles", env={"AGENTHOOD_TELEMETRY": switch})
    assert len(box.runs()) == 2 * int(switch)


def test_a_flush_leaves_an_open_runs_stream_alone_and_its_end_is_no_overrun(box):
    box.python(TENANTS, "flushed_in_a_stream")
    assert [step["scope"] for step in box.steps("model", "overrun")] == ["model"]


def test_work_that_outlives_its_run_is_in_the_gauge_that_the_runaway_alert_reads(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(TENANTS, "runaway")
    assert "agenthood.member.open_run_cost_usd:7.61|g|#member:m" in udp.lines()
    assert box.metrics()['agenthood_member_open_run_cost_usd{member="m"}'] == 7.61
    assert box.report("status")["totals"]["cost_usd"] == 7.61
