from pathlib import Path

from agenthood.records import Step, now_ms
from agenthood.store.calendar import budget_periods
from agenthood.store.ledger import journal

PROGRAMS = Path(__file__).parent / "programs"

PRICES = {"nova": {"input": 2, "output": 10}}


def test_a_budget_is_shown_exported_and_checked_but_stops_no_run(box, udp):
    box.configure(
        metricsExport=udp.export, prices=PRICES, budgets={"monthly": 8, "members": {"a": {"daily": 2}}}
    )
    box.python(PROGRAMS / "spend.py", "a")
    box.python(PROGRAMS / "spend.py", "b")
    assert "100%" in box.cli("status", "--check").stdout
    assert box.python(PROGRAMS / "spend.py", "a").stdout == "finished\n"
    assert "the daily budget for a is passed" in box.cli("status", "--check", code=1).stderr
    metrics = box.metrics()
    assert metrics['agenthood_budget_used_ratio{member="",period="monthly"}'] == 0.75
    assert metrics['agenthood_budget_used_ratio{member="a",period="daily"}'] == 2
    assert [line for line in udp.lines() if "budget" in line][-2:] == [
        "agenthood.budget.used_ratio:0.75|g|#period:monthly",
        "agenthood.budget.used_ratio:2.0|g|#member:a,period:daily",
    ]


def test_periods_begin_at_local_midnight(box):
    box.configure(budgets={"daily": 1})
    kathmandu, day = (5 * 60 + 45) * 60_000, 86_400_000
    midnight = (now_ms() + kathmandu) // day * day - kathmandu
    calls = [Step(midnight - 1, "model", cost=10**9), Step(midnight, "model", cost=10**8)]
    journal.Writer(str(box.home)).append(calls)
    assert box.report("status", env={"TZ": "NPT-5:45"})["budgets"][0]["cost_usd"] == 0.1


def test_spend_before_this_month_and_host_turns_are_outside_every_budget(box):
    box.configure(budgets={"monthly": 1})
    start = budget_periods()["monthly"]
    calls = [
        Step(start - 1, "model", cost=10**10),
        Step(start, "model_turn", cost=10**10),
    ]
    journal.Writer(str(box.home)).append(calls)
    assert box.report("status", "--check")["budgets"][0]["cost_usd"] == 0
