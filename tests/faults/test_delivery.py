"""What was spent arrives: while a run lasts, however its process ends, and with no ledger."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.receivers import wait_for

PROGRAMS = Path(__file__).parent / "programs"
COST = "agenthood.cost_usd_total"


def test_an_open_run_pushes_as_it_goes_and_each_increment_once(box, udp):
    box.configure(metricsExport=udp.export)
    script = PROGRAMS / "spend_per_line.py"
    program = box.start(sys.executable, script, stdin=subprocess.PIPE, bufsize=0)
    for calls in (1, 2, 3):
        program.stdin.write(b"\n")
        wait_for(lambda calls=calls: udp.sums()[COST] == pytest.approx(0.0025 * calls))
    assert udp.sums()["agenthood.member.invocations|#member:loop"] == 0
    program.stdin.close()
    assert program.wait() == 0
    assert udp.sums()[COST] == pytest.approx(0.0075)
    assert udp.sums()["agenthood.member.invocations|#member:loop"] == 1


@pytest.mark.parametrize("number", [15, 9])
def test_a_model_call_that_has_returned_is_in_the_ledger_and_has_been_pushed(box, udp, number):
    box.configure(metricsExport=udp.export)
    box.python(
        PROGRAMS / "spend_then_signal.py",
        number,
        code=-number,
    )
    assert [call["cost"] for call in box.steps("model")] == [2_500_000] * 5
    assert udp.sums()[COST] == pytest.approx(5 * 0.0025)


@pytest.mark.parametrize("provider", ["ours", "the application's"])
@pytest.mark.parametrize("form", ["with", "async with", "with, on a loop", "no run"])
def test_spans_have_left_when_a_serverless_handler_returns(box, collector, form, provider):
    if provider == "ours":
        box.configure(otel={"endpoint": collector.url})
    box.python(
        PROGRAMS / "serverless_handler.py",
        form,
        *([] if provider == "ours" else [collector.url]),
        env={"AWS_LAMBDA_FUNCTION_NAME": "1"},
        code=-9,
    )
    assert len(collector.spans()) == 3


@pytest.mark.parametrize(("setting", "env"), [(True, {}), (False, {"K_SERVICE": "a"}), (None, {})])
def test_a_setting_decides_whether_a_run_waits_for_its_spans(box, collector, setting, env):
    box.configure(otel={"endpoint": collector.url, "flushAfterRun": setting})
    done = box.python(
        PROGRAMS / "print_flushes.py",
        env=env,
    )
    assert done.stdout == ("unless stalled\nlast\n" if setting else "last\n")


def test_with_no_ledger_a_home_that_cannot_be_written_is_no_fault(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url}, ledger={"enabled": False})
    done = box.python(PROGRAMS / "one_run.py")
    assert (done.stdout, done.stderr) == ("0.0025\n", "")
    assert [path.name for path in box.home.iterdir()] == ["config.json"]
    assert (udp.sums()[COST], len(collector.spans())) == (0.0025, 3)
    assert not [line for line in udp.lines() if "telemetry" in line or "|g" in line]


@pytest.mark.extended
def test_a_child_forked_at_any_moment_of_the_workers_imports_delivers(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(
        PROGRAMS / "forks_during_imports.py",
    )
    assert udp.sums()[COST] == pytest.approx(9 * 0.0025)
    assert len(box.steps("model", "call")) == len(collector.spans()) == 18


def test_a_member_that_schedules_its_own_next_run_keeps_none_alive(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(PROGRAMS / "self_scheduling_member.py")
    assert len(box.runs()) == 501
    assert max(len(call["outer"] or ()) for call in box.steps("call")) <= 16


def test_deep_nesting_counts_for_the_outermost_run_and_the_nearest(box):
    box.python(PROGRAMS / "deep_nesting.py")
    (call,) = box.steps("model")
    assert list(call["outer"].values()) == ["m0", *(f"m{depth}" for depth in range(25, 40))]
