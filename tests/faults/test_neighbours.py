"""agenthood's own work and threads hold up neither the program nor another tenant's run."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def test_only_its_own_run_waits_for_a_large_result(box):
    box.python(PROGRAMS / "large_neighbour.py")
    assert sorted((call["member"], call["output_tokens"]) for call in box.steps("call")) == [
        *[("large", 200_001)] * 2,
        ("small", 1),
        ("small", 2),
    ]


@pytest.mark.parametrize("case", ["mocked_sleep", "join_every_thread", "collected_under_the_lock"])
def test_a_stream_outside_any_run_is_counted_and_disturbs_nothing(box, udp, collector, case):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    assert box.python(PROGRAMS / "quiet_threads.py", case).stderr == ""
    assert [call["input_tokens"] for call in box.steps("model")] == [508]


@pytest.mark.extended
def test_our_threads_import_nothing_and_the_libraries_load_before_the_loop(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    assert box.python(PROGRAMS / "own_thread_imports.py", env={"OTEL_METRICS_EXPORTER": "otlp"}).stdout == ""
    assert (box.home / "ledger" / "ledger.db").exists() and len(collector.spans()) == 3


@pytest.mark.extended
def test_https_still_works_when_gevent_patches_after_instrument(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(PROGRAMS / "patched_after_instrument.py")
    assert (udp.sums()["agenthood.member.invocations|#member:a"], len(collector.spans())) == (1, 1)
