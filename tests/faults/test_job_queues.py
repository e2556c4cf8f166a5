"""Unedited RQ and Celery workers, which fork and end with `os._exit`, on a real Redis."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.integrations.clients.provider import Provider
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import program

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
JOBS = 10
METERED = (sys.executable, "-m", "agenthood", "run", "worker", "--service", "--", sys.executable, "-m")


@pytest.fixture
def redis(box):
    port = free_port()
    options = "--bind", "127.0.0.1", "--port", port, "--dir", box.root, "--save", ""
    box.start(program("redis-server"), *options, stdout=subprocess.DEVNULL)
    wait_for_port(port)
    box.env |= {"REDIS_URL": f"redis://127.0.0.1:{port}", "PYTHONPATH": PROGRAMS}
    return box.env["REDIS_URL"]


@pytest.fixture
def model(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    with closing(Provider()) as provider:
        box.env |= provider.env
        yield provider
    calls = box.steps("model")
    assert len(provider.requests) == len(calls) == JOBS
    assert udp.sums()["agenthood.cost_usd_total"] == pytest.approx(sum(call["cost"] for call in calls) / 1e9)
    assert [span.name for span in collector.spans()] == ["chat gpt-4o"] * JOBS


def test_rq(box, redis, model):
    box.python(PROGRAMS / "rq_client.py", JOBS)
    box.run(*METERED, "rq.cli", "worker", "--burst", "--config", "jobs", "--url", redis)
    assert box.python(PROGRAMS / "rq_client.py", 0).stdout == f"{JOBS}\n"


def test_celery(box, redis, model):
    options = "--concurrency", 2, "--max-tasks-per-child", 2, "--without-mingle", "--without-gossip"
    worker = box.start(
        *METERED, "celery", "--app", "celery_jobs", "worker", *options, stdout=subprocess.DEVNULL
    )
    try:
        box.python(PROGRAMS / "celery_client.py", JOBS)
    finally:
        worker.terminate()
        wait_for(lambda: worker.poll() is not None)
