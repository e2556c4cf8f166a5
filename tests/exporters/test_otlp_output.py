"""Credentials, retries and the sender's thread."""

import random
import threading
from pathlib import Path

import pytest
from opentelemetry.sdk.metrics.export import MetricsData

from agenthood_exporters.otlp_output import Output
from agenthood_exporters.otlp_target import OtlpTarget, find_otlp_target

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("trusted", [True, False])
def test_an_address_that_only_a_project_names_gets_no_credentials(collector, monkeypatch, tmp_path, trusted):
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "api-key=a%20secret=")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "api-key=its own")
    for signal, nothing in (("traces", []), ("metrics", MetricsData([]))):
        assert Output(find_otlp_target(collector.url, {}, signal, trusted)).send(nothing) is None
    keys = [headers["api-key"] for _, headers in collector.requests]
    assert keys == (["a secret=", "its own"] if trusted else [None, None])
    assert trusted or not any(headers["authorization"] for _, headers in collector.requests)


def test_the_variables_outrank_a_projects_file(box, collector):
    (box.work / ".agenthood").mkdir()
    (box.work / ".agenthood/config.json").write_text(f'{{"otel": {{"endpoint": "{collector.url}/project"}}}}')
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "k=v",
        "AGENTHOOD_HOME": None,
    }
    box.python(PROGRAMS / "patient_run.py", env=env)
    assert {path for path, _ in collector.requests} == {"/v1/traces", "/v1/metrics"}


@pytest.mark.parametrize(("status", "again"), [(503, True), (400, False), (307, False)])
def test_only_a_passing_failure_is_tried_again_with_no_log_and_no_random_draw(
    collector, caplog, status, again
):
    collector.status, state = status, random.getstate()
    threading.Timer(0.5, setattr, [collector, "status", 200]).start()
    failure = Output(OtlpTarget("traces", collector.url)).send([], 60)
    assert (failure, len(collector.requests)) == ((None, 2) if again else (f"HTTP {status}", 1))
    assert (caplog.records, random.getstate()) == ([], state)


def test_a_request_that_may_have_been_taken_is_not_sent_again(collector):
    collector.delay = 1
    assert Output(OtlpTarget("traces", collector.url)).send([], 0.2) == "ReadTimeout"
    assert len(collector.requests) == 1


@pytest.mark.extended
@pytest.mark.parametrize("first", [False, True], ids=["patched first", "patched late"])
def test_under_gevent_and_across_its_fork_each_span_and_count_leaves_once(box, collector, first):
    box.python(
        PROGRAMS / "gevent_and_a_fork.py",
        *["--run-first"] * first,
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url},
        timeout=100,
    )
    runs = 6 + first
    assert (len(collector.spans()), collector.total("agenthood.member.invocations")) == (2 * runs, runs)


def test_with_no_threads_left_a_flush_sends_by_itself(box, collector):
    box.expect_faults()
    box.python(
        PROGRAMS / "no_threads_left.py",
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url},
    )
    assert (len(collector.spans()), collector.total("agenthood.member.invocations")) == (2, 1)


@pytest.mark.extended
def test_the_applications_instrumentation_is_told_to_leave_exports_alone(box, collector):
    done = box.python(
        PROGRAMS / "watched_requests.py",
        env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url},
    )
    assert "False" in done.stdout and "True" not in done.stdout
