import enum
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood import guard
from agenthood.core import labels

PROGRAMS = Path(__file__).parent / "programs"


def test_labels_hold_from_where_they_are_set_and_are_inherited(box):
    box.python(
        PROGRAMS / "inherited_labels.py",
        env={"AGENTHOOD_LABELS": "team=a%2Cb", "DD_ENV": "prod"},
    )
    first = {"env": "prod", "team": "a,b", "tenant": "acme"}
    later = {**first, "feature": "refunds"}
    inner = {"env": "prod", "tenant": "globex", "feature": "refunds", "step": "2"}
    assert [call["labels"] for call in box.steps("call")] == [first, later]
    assert box.steps("model")[0]["labels"] == inner
    assert {run["member"]: run["labels"] for run in box.runs()} == {"outer": later, "inner": inner}


def test_a_label_outside_any_run_stays_with_its_own_task(box):
    box.python(PROGRAMS / "label_outside_a_run.py")
    assert {run["member"]: run["labels"] for run in box.runs()} == {name: {"tenant": name} for name in "ab"}
    assert box.steps("call")[0]["labels"] is None


def test_a_child_program_is_inside_all_the_runs_around_it(box):
    child = PROGRAMS / "child_with_a_run.py"
    box.python(PROGRAMS / "parent_with_two_runs.py", child)
    ids = {run["member"]: run["id"] for run in box.runs()}
    loose, inside = box.steps("model")
    assert (loose["run"], loose["outer"]) == (ids["step"], {ids["app"]: "app"})
    assert inside["outer"] == {ids["app"]: "app", ids["step"]: "step"}
    assert loose["labels"] == inside["labels"] == {"tenant": "a=b, 100%"}


def test_a_runs_figures_are_live_and_include_nested_runs_and_threads(box):
    outer = box.python(PROGRAMS / "live_figures.py").stdout
    assert {run["id"]: run["member"] for run in box.runs()}[outer] == "outer"
    assert {run["member"]: run["cost"] for run in box.steps("run")} == {
        "inner": 2_500_000,
        "outer": 5_000_000,
    }


def test_a_bad_label_fails_no_run_and_doctor_names_it(box):
    box.expect_faults()
    box.python(PROGRAMS / "bad_labels.py")
    assert [
        (run["outcome"], run["labels"] or None) for run in sorted(box.runs(), key=lambda run: run["member"])
    ] == [
        ("succeeded", {"ok": "1"}),
        ("succeeded", None),
    ]
    said = box.cli("doctor", code=None).stdout
    for named in ("ReservedKey(model)", "BadKey(user_id)", "BadValue(plan)", "NotAMapping"):
        assert named in said
    assert b"secret" not in box.stored_bytes()


def test_a_lazy_run_is_recorded_only_if_something_happens_in_it(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(PROGRAMS / "lazy_runs.py")
    assert sorted((run["member"], run["outcome"]) for run in box.runs()) == [
        ("busy", "succeeded"),
        ("late", "succeeded"),
    ]
    assert len(collector.spans()) == 4


class Plan(enum.Enum):
    PRO = "pro"


class Loud(str):
    def __str__(self):
        raise AssertionError("the user's code ran")


def test_values_become_text():
    given = {
        "a": Plan.PRO,
        "b": True,
        "c": 1.5,
        "d": uuid.UUID(int=1),
        "e": Loud("x"),
        "f": None,
        "g": "é" * 99,
    }
    found = labels.merged(None, given)
    assert len(found.pop("g").encode()) <= 120
    assert found == {"a": "pro", "b": "true", "c": "1.5", "d": str(uuid.UUID(int=1)), "e": "x"}


@pytest.mark.parametrize("key", ["member", "Model", "seen-by", "day", "bucket", "status", "run"])
def test_keys_of_reports_and_metrics_are_refused(key):
    assert "use that key already" in labels.problem(key, "x")


@pytest.mark.parametrize("key", ["project", "session", "consumer", "env", "app.tier"])
def test_other_keys_are_not(key):
    assert labels.problem(key, "x") is None


def test_labels_past_the_limit_are_left_out():
    assert len(labels.merged(None, {f"k{number}": "x" for number in range(17)})) == labels.MAX_LABELS == 16
    assert guard.take_faults() == {("label", "TooMany(k16)"): 1}


def test_datadogs_variables_outrank_the_resource_and_the_users_labels_both(monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=dev, service.version=1%2E2")
    assert labels.from_environment() == {"env": "dev", "version": "1.2"}
    monkeypatch.setenv("DD_ENV", "prod")
    monkeypatch.setenv("AGENTHOOD_LABELS", "version=7,oops")
    assert labels.from_environment() == {"env": "prod", "version": "7"}
    assert guard.take_faults() == {("label", "NoValue(oops)"): 1}


@given(st.dictionaries(st.text(min_size=1), st.text()))
def test_any_labels_survive_the_variable(pairs):
    assert labels.decode(labels.encode(pairs)) == pairs


@given(st.text())
def test_any_variable_gives_good_labels_or_faults(text):
    found = labels.merged(None, labels.decode(text)) or {}
    assert not any(labels.problem(*pair) for pair in found.items())
    guard.take_faults()
