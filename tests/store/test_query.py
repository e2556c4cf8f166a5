"""Whatever way a query is answered, it equals the plain sum of the steps."""

import tempfile
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from agenthood.records import Part, Step
from agenthood.store.calendar import FOREVER, SLOT_MS
from agenthood.store.figures import duration_code, percentiles_ms
from agenthood.store.ledger import prune, query
from agenthood.store.ledger.opening import open_ledger
from agenthood.store.query import Query
from tests.support.ledgers import DAY, model, store

START = 1_772_000_000_000 // DAY * DAY  # a fortnight before New York's clocks go forward
TIME = st.builds(
    lambda slot, nudge: START + slot * SLOT_MS + nudge,
    st.integers(0, 6) | st.integers(0, 40 * 96),
    st.sampled_from([0, 0, -1, 1, 400_000]),
)
NAME = st.sampled_from(["", "a", "b"])
STEPS = st.builds(
    Step,
    TIME,
    st.sampled_from(["model", "call"]),
    member=NAME,
    model=NAME,
    session=NAME,
    labels=st.dictionaries(st.sampled_from(["tenant", "env"]), st.sampled_from("ab")),
    cost=st.integers(0, 10**12),
    duration_us=st.integers(0, 10**7),
)
BATCHES = st.lists(st.lists(STEPS, max_size=12), max_size=3)
KEYS = st.sampled_from(["member", "model", "session", "tenant", "env"])
QUERIES = st.builds(
    Query,
    st.just(0) | TIME,
    st.just(FOREVER) | TIME,
    st.dictionaries(KEYS, st.tuples(NAME) | st.tuples(NAME, NAME), max_size=1),
    st.sampled_from(["UTC", "America/New_York", "Asia/Kathmandu"]).map(ZoneInfo),
).filter(lambda each: each.since < each.until)
BY = st.tuples(
    st.lists(KEYS, max_size=2, unique=True),
    st.lists(st.sampled_from(["hour", "day", "week", "month"]), max_size=2, unique=True),
)


def value(step, key, zone):
    at = datetime.fromtimestamp(step.ts / 1000, zone)
    monday = (at - timedelta(at.weekday())).date()
    times = {"hour": f"{at:%F %H}:00", "day": f"{at:%F}", "week": str(monday), "month": f"{at:%Y-%m}"}
    return times.get(key) or getattr(step, key, None) or step.labels.get(key, "")


def by_hand(steps, scope, asked, by):
    calls, cost, durations = Counter(), Counter(), Counter()
    for step in steps:
        kept = all(value(step, key, None) in values for key, values in asked.where.items())
        if kept and step.scope == scope and asked.since <= step.ts < asked.until:
            names = tuple(value(step, key, asked.zone) for key in by)
            calls[names] += 1
            cost[names] += step.cost
            durations[duration_code(step.duration_us)] += scope == "call"
    return {names: (calls[names], cost[names]) for names in calls}, +durations


def from_ledger(home, scope, asked, by):
    with open_ledger(home) as db:
        found = query.sums(db, scope, asked, *by)
        durations = Counter("".join(query.durations(db, scope, asked).values()))
    return {names: (sums.calls, sums.cost) for names, sums in found.items()}, durations


@settings(max_examples=100)
@given(BATCHES, QUERIES, BY)
def test_sums_equal_the_steps(batches, asked, grouped):
    by, steps = [*grouped[1][:1], *grouped[0], *grouped[1][1:]], [step for batch in batches for step in batch]
    with tempfile.TemporaryDirectory() as home:
        for batch in batches:
            store(home, batch)
        for scope in ("model", "call"):
            assert from_ledger(home, scope, asked, by) == by_hand(steps, scope, asked, by)


@settings(max_examples=60)
@given(st.lists(STEPS, max_size=25), st.lists(TIME, min_size=1, max_size=2), QUERIES, KEYS)
def test_pruning_drops_detail_and_keeps_lifetime_sums(steps, cutoffs, asked, key):
    with tempfile.TemporaryDirectory() as home:
        store(home, steps)
        for cutoff in cutoffs:
            prune.drop_old(home, cutoff)
        left = [step for step in steps if step.ts >= max(cutoffs)]
        for scope in ("model", "call"):
            assert from_ledger(home, scope, asked.in_detail(), [key]) == by_hand(left, scope, asked, [key])
        if key != "session":
            assert from_ledger(home, "model", Query(), [key]) == by_hand(steps, "model", Query(), [key])


def test_unlabelled_steps_at_the_ends_of_a_period_are_counted(tmp_path):
    times = [START + 2, START + SLOT_MS, START + 2 * SLOT_MS]
    steps = [model(ts, 1, labels=labels) for ts in times for labels in ({}, {"tenant": "a"})]
    store(tmp_path, steps)
    found, _ = from_ledger(str(tmp_path), "model", Query(START + 1, times[-1] + 1), ["tenant"])
    assert found == {("",): (3, 3 * 10**9), ("a",): (3, 3 * 10**9)}


def test_the_work_follows_the_rows_and_not_the_steps(tmp_path):
    def work(steps):
        store(tmp_path, [model(START + at * SLOT_MS, labels={"tenant": "ab"[at % 2]}) for at in steps])
        ticks = []
        with open_ledger(str(tmp_path)) as db:
            db.set_progress_handler(lambda: ticks.append(1), 1)
            found = query.sums(db, "model", Query(START + DAY), "tenant")
        return found["a",].calls, len(ticks)

    _, few = work(range(200))
    assert work(range(200, 5000)) == (2452, few)


def test_a_step_comes_back_as_it_was_stored(tmp_path):
    parts = (Part("added", "tool", 12, "search", ref=-(2**63)), Part("compacted"))
    step = Step(
        1,
        "context",
        outer={"r": "m"},
        labels={"é": '"'},
        parts=parts,
        tier=(("speed", "fast"),),
        partial=True,
    )
    store(tmp_path, [step])
    with open_ledger(str(tmp_path)) as db:
        assert list(query.steps(db, ["context"], Query())) == [step]


def test_a_step_that_may_count_only_once_does(box):
    store(box.home, [model(START, id="a", once=True), model(START, id="b", once=True)])
    store(box.home, [model(START + 1, id="a", once=True), model(START, id="b")])
    assert (box.report("status")["totals"]["cost_usd"], box.metrics()["agenthood_cost_usd_total"]) == (3, 3)


@given(st.lists(st.integers(0, 10**11), min_size=1))
def test_a_percentile_is_right_to_two_digits(durations):
    (median,) = percentiles_ms("".join(map(duration_code, durations)), 50)
    exact = sorted(durations)[(len(durations) - 1) // 2]
    assert abs(median * 1000 - exact) <= exact * 0.05 + 1e-6
