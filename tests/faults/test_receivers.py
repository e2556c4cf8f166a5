import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.receivers import Collector, Datagrams, free_port, wait_for

PROGRAMS = Path(__file__).parent / "programs"
# The exporter alone would go on for ten minutes, so ending at all shows that exit does not wait for it.
PATIENT = {"OTEL_EXPORTER_OTLP_TIMEOUT": 600}


def driver(box):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    child = box.start(sys.executable, PROGRAMS / "run_per_line.py", text=True, **pipes)

    def run(name):
        print(name, file=child.stdin, flush=True)
        child.stdout.readline()

    return child, run


@pytest.mark.extended
@pytest.mark.parametrize("trouble", ["refusing", "unavailable", "silent"])
def test_a_bad_collector_does_not_hold_up_exit_and_lost_spans_are_counted(box, collector, trouble):
    box.expect_faults()
    collector.status, collector.delay = 503, 600 if trouble == "silent" else 0
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unopened.getsockname()[1]}" if trouble == "refusing" else collector.url
        box.configure(otel={"endpoint": url})
        done = box.python(
            PROGRAMS / "two_thousand_spans.py",
            env=PATIENT,
            code=7,
            timeout=25,
        )
    assert done.stderr == ""
    assert box.metrics()['agenthood_telemetry_errors_total{place="spans"}'] == 2000


@pytest.mark.extended
def test_a_slow_collector_gets_every_span_or_their_loss_is_counted(box, collector):
    box.expect_faults()
    collector.delay = 0.1
    box.configure(otel={"endpoint": collector.url})
    box.python("-c", "import agenthood; list(map(agenthood.tool(abs), range(3000)))")
    assert len(collector.spans()) + sum(fault["count"] for fault in box.steps("fault")) >= 3000
    assert len({span.id for span in collector.spans()}) == len(collector.spans()) >= 512


def test_the_first_datagram_after_an_agent_returns_arrives(box):
    port = free_port(socket.SOCK_DGRAM)
    box.configure(metricsExport={"type": "statsd", "port": port})
    Datagrams(("127.0.0.1", port)).close()
    child, run = driver(box)
    for _ in range(3):
        run("unheard")
        with closing(Datagrams(("127.0.0.1", port))) as agent:
            run("heard")
            assert agent.sums() == {"agenthood.member.invocations|#member:heard": 1}
    assert child.communicate() == ("", "")
    assert box.report("status")["totals"]["runs"] == 6


def test_spans_flow_again_after_a_collector_restarts(box):
    first = Collector()
    box.configure(otel={"endpoint": first.url})
    child, run = driver(box)
    run("before")
    wait_for(first.spans)
    first.close()
    run("during")
    with closing(Collector(first.server_port)) as second:
        wait_for(second.spans)  # the exporter's retry
        run("after")
        assert child.communicate() == ("", "")
    assert [span.name.split()[1] for span in first.spans() + second.spans()] == ["before", "during", "after"]
