"""Unedited RQ and Celery workers, which fork and end with `os._exit`, on a real Redis. Each task is a run."""

import subprocess
import sys
from collections import Counter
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
    assert sum(span.name == "chat gpt-4o" for span in collector.spans()) == JOBS
    runs = {run["id"]: run for run in box.runs() if run["member"] == "worker"}
    assert Counter(run["error"] for run in runs.values()) == {"": JOBS - 1, "KeyError": 1}
    assert {call["run"] for call in calls} == runs.keys()
    assert all((call["labels"] or {}) == runs[call["run"]]["labels"] for call in calls)
    labelled = [f"{key}={value}" for run in runs.values() for key, value in run["labels"].items()]
    assert sorted(labelled) == ["feature=first", "tenant=t2", "tenant=t5", "tenant=t8"]


def test_rq(box, redis, model):
    box.python(PROGRAMS / "rq_client.py", JOBS)
    box.run(*METERED, "rq.cli", "worker", "--burst", "--config", "jobs", "--url", redis)
    assert box.python(PROGRAMS / "rq_client.py", 0).stdout == f"{JOBS - 1}\n"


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
