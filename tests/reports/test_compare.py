"""`agenthood compare` and its gate."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from agenthood.records import NANO, Step, now_ms
from tests.support.ledgers import model, run, share, store
from tests.support.sandbox import ROOT


def runs_costing(home, costs, member="support", outcome="succeeded", search=0.0, **labels):
    for cost in costs:
        one = run(now_ms() - 5000, member, outcome, labels=labels or None)
        stamps = {"member": member, "run": one.id, "labels": one.labels}
        call = model(one.ts, cost, **stamps)
        if cost is None:
            call.model = "in-house"  # a listed one would be priced by the next report
        store(home, [one, call, share(one.ts, "search", 50, round(search * NANO), **stamps)])


def gate(box, code, limit="10%"):
    return box.cli("compare", "v=1", "v=2", "--max-increase", limit, code=code).stderr


def test_a_difference_has_its_size_its_margin_and_its_cause(box):
    runs_costing(box.home, [0.9, 1.0, 1.1], search=0.2, v="1")
    runs_costing(box.home, [1.4, 1.5], search=0.7, v="2")
    runs_costing(box.home, [1.6], outcome="failed", search=0.7, v="2")
    (row,) = box.report("compare", "v=1", "v=2")["rows"]
    assert (row["name"], row["verdict"], row["base"]["runs"], row["base"]["success_rate"]) == (
        "support",
        "dearer",
        3,
        1,
    )
    figures = (
        row["change"],
        row["new"]["cost_usd_stdev"],
        row["new"]["success_rate"],
        row["new"]["total_tokens"],
    )
    assert figures == pytest.approx((0.5, 0.1, 2 / 3, 1000))
    assert row["margin_usd"] == pytest.approx(0.2267, abs=0.001)  # t with 4 degrees of freedom is 2.776
    assert [(each["name"], round(each["change_usd"], 6)) for each in row["causes"]] == [("search", 0.5)]
    shown = box.cli("compare", "v=1", "v=2").stdout
    assert (
        "+$0.5000 per run (+50.0%), give or take $0.2270: more expensive" in shown
        and "+$0.5000  search" in shown
    )
    assert "support costs 50.0% more per run; the limit is 10%" in gate(box, 1)
    assert "passed" in gate(box, 0, "50%")


def test_noise_is_called_noise_and_does_not_open_the_gate(box):
    runs_costing(box.home, [0.5, 1.0, 1.5], v="1")
    runs_costing(box.home, [0.6, 1.2, 1.8], v="2")
    assert box.report("compare", "v=1", "v=2")["rows"][0]["verdict"] == "within noise"
    assert "within noise; more runs would tell" in gate(box, 1)


def test_the_gate_does_not_pass_on_what_it_cannot_see(box):
    assert "no data: v=1" in gate(box, 1)
    runs_costing(box.home, [1.0], v="1")
    assert "no data: v=2" in gate(box, 1)
    runs_costing(box.home, [1.0], v="2")
    gate(box, 0)
    runs_costing(box.home, [1.0], "writer", v="1")
    assert "no data: writer has no run in v=2" in gate(box, 1)
    runs_costing(box.home, [None], "writer", v="2")
    assert "writer has 1 call with no price in v=2" in gate(box, 1)
    done = box.cli("compare", "v=1", "v=2", "--max-increase", "10%", "--json", code=1)
    assert json.loads(done.stdout)["totals"]["passed"] is False


def test_calls_that_could_not_be_metered_close_the_gate(box):
    runs_costing(box.home, [1.0], v="1")
    runs_costing(box.home, [1.0], v="2")
    store(box.home, [Step(now_ms(), "unseen", "grpc", "support", box.runs()[0]["id"])])
    assert "could not be metered" in gate(box, 1)


def test_two_homes_and_nested_runs(box):
    for name, cost in (("main", 1.0), ("branch=x", 3.0)):
        outer = run(now_ms() - 5000, "lead")
        inner = run(outer.ts + 1, "helper", parent=outer.id)
        stamps = {"member": "helper", "run": inner.id, "outer": {outer.id: "lead"}}
        steps = model(inner.ts, cost, **stamps), share(inner.ts, "search", 9, round(cost * NANO), **stamps)
        store(box.work / name / ".agenthood", [outer, inner, *steps])
    report = box.report("compare", "main", "branch=x/.agenthood")
    found = {
        row["name"]: (row["change_usd"], row["causes"][0]["name"], row["verdict"]) for row in report["rows"]
    }
    assert found == dict.fromkeys(("lead", "helper"), (2.0, "search", "too few runs"))
    assert (report["totals"]["change_usd"], report["totals"]["new"]["runs"]) == (2.0, 1)


def test_the_manuals_pytest_gate_stops_a_change_that_turns_caching_off(box):
    (conftest,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "explain.md").read_text())
    (box.work / "conftest.py").write_text(conftest)
    shutil.copyfile(Path(__file__).parent / "programs" / "gated_refund.py", box.work / "test_refund.py")
    for side, flags in (("base", "--cache"), ("new", "")):
        env = {
            "AGENTHOOD_HOME": box.work / side,
            "AGENT_FLAGS": flags,
            "PYTHONPATH": ROOT / "examples",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
        }
        box.run(sys.executable, "-m", "pytest", "test_refund.py", env=env)
    assert "agent-tests costs" in box.cli("compare", "base", "new", "--max-increase", "10%", code=1).stderr
    box.cli("compare", "new", "base", "--max-increase", "10%")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v=1", "nowhere"], "neither a home's folder nor KEY=VALUE"),
        (["v=1", "v=1"], "are the same runs"),
        (["v=1", "versoin=2"], "no run has that label"),
        (["v=1", "v=2", "--max-increase", "nan"], "use a percentage"),
    ],
)
def test_a_mistake_gets_a_message(box, arguments, message):
    runs_costing(box.home, [1.0], v="1")
    assert message in box.cli("compare", *arguments, code=1).stderr
