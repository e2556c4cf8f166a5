"""The user's labels, open runs and old totals, as Prometheus text."""

import os

from prometheus_client.parser import text_string_to_metric_families

from agenthood import system
from agenthood.records import NANO, Run, now_ms
from agenthood.store.ledger.open_runs import OpenRuns
from agenthood.store.ledger.tally import tally
from agenthood_exporters import prometheus
from agenthood_exporters.counters import DURATION, Counters, LabelLimit
from agenthood_exporters.metric import user_keys
from tests.support.ledgers import DAY, model, run
from tests.support.sandbox import parse_metrics


def labelled():
    labels = [{"tenant": "a=b"}, {"tenant": 'le="+Inf"} 1\\', "zone": "eu"}, {"zone": "eu"}, None]
    records = [run(1, "m", labels=each) for each in labels] + [
        model(1, member="m", labels=each) for each in labels
    ]
    tally(records, counters := Counters(), LabelLimit(), ["tenant", "zone"])
    return counters


def test_labels_are_shown_if_listed_and_summed_over_otherwise():
    summed = parse_metrics(prometheus.render(labelled()).decode())
    assert summed["agenthood_cost_usd_total"] == summed['agenthood_member_invocations_total{member="m"}'] == 4
    by_zone = parse_metrics(prometheus.render(labelled(), ["zone"]).decode())
    assert by_zone['agenthood_cost_usd_total{zone="eu"}'] == by_zone['agenthood_cost_usd_total{zone=""}'] == 2
    assert by_zone['agenthood_member_success_rate{member="m"}'] == 1


def test_every_series_of_a_metric_is_distinct_and_has_the_same_labels():
    for family in text_string_to_metric_families(prometheus.render(labelled(), ["tenant", "zone"]).decode()):
        assert len({frozenset(sample.labels) - {"le"} for sample in family.samples}) == 1
        assert len({(sample.name, *sample.labels.items()) for sample in family.samples}) == len(
            family.samples
        )
        if family.type == "histogram":
            assert len(family.samples) == 4 * (len(DURATION.buckets) + 2)
            buckets = [sample for sample in family.samples if "le" in sample.labels]
            assert all(sample.value == (float(sample.labels["le"]) >= 1) for sample in buckets)


def test_a_labels_name_never_takes_one_that_has_a_meaning():
    assert user_keys(["tenant", "a.b", "a_b", "le", "host"]) == [
        "tenant",
        "a_b",
        "label_a_b",
        "label_le",
        "label_host",
    ]


def test_buckets_that_version_1_stored_are_all_counted():
    bounds = 1_000, 10_000, 50_000, 250_000, 10**6, 2_500_000, 10**7, 6 * 10**7, 3 * 10**8, 18 * 10**8, "inf"
    (counters := Counters()).row("run", ("m",)).update({f"le_{bound}": 1 for bound in bounds}, observed_us=1)
    series = parse_metrics(prometheus.render(counters).decode())
    assert series['agenthood_member_duration_seconds_count{member="m"}'] == 11
    assert series['agenthood_member_duration_seconds_bucket{le="10.0",member="m"}'] == 7


def test_open_runs_show_the_most_expensive_with_its_nested_runs_and_go_back_to_zero():
    now, here, runs = now_ms(), {"pid": os.getpid(), "machine": system.machine_name()}, OpenRuns()

    def gauges(*records):
        runs.add(records)
        runs.add_counters(counters := Counters())
        return {member: dict(row) for (member,), row in counters.rows("open_runs").items()}

    starts = (
        Run(now, "a", "m", **here),
        Run(now, "b", "m", **here),
        Run(now, "c", "dead"),
        Run(now - 2 * DAY, "d", "old"),
    )
    assert gauges(*starts, model(now, 2, run="a"), model(now, 3, run="x", outer={"b": "m"})) == {
        "m": {"cost": 3 * NANO},
        "dead": {"unfinished": 1},
    }
    assert gauges(Run(now, "b", "m", "succeeded"))["m"] == {"cost": 2 * NANO}
    assert gauges(Run(now, "a", "m", "succeeded"))["m"] == {"cost": 0}
    assert "m" not in gauges()
