"""Unedited RQ and Celery workers, which fork and end with `os._exit`, on a real Redis."""

import subprocess
import sys
from contextlib import closing

import pytest

from tests.integrations.clients.provider import Provider
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import program

JOBS = 10
ASK = """
import openai
def ask(number):
    messages = [{"role": "user", "content": f"job {number}"}]
    return openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages).usage.total_tokens
"""
METERED = (sys.executable, "-m", "agenthood", "run", "worker", "--service", "--", sys.executable, "-m")


@pytest.fixture
def redis(box):
    port = free_port()
    options = "--bind", "127.0.0.1", "--port", port, "--dir", box.root, "--save", ""
    box.start(program("redis-server"), *options, stdout=subprocess.DEVNULL)
    wait_for_port(port)
    return f"redis://127.0.0.1:{port}"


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
    (box.work / "jobs.py").write_text(ASK)
    (box.work / "preload.py").write_text("import jobs")
    queue = f"import redis, rq; queue = rq.Queue(connection=redis.from_url({redis!r}))\n"
    box.python(f"{queue}for number in range({JOBS}): queue.enqueue('jobs.ask', number)")
    box.run(*METERED, "rq.cli", "worker", "--burst", "--config", "preload", "--url", redis)
    assert box.python(f"{queue}print(queue.finished_job_registry.count)").stdout == f"{JOBS}\n"


def test_celery(box, redis, model):
    app = f"import celery\napp = celery.Celery(broker={redis!r}, backend={redis!r})\nask = app.task(ask)"
    (box.work / "jobs.py").write_text(ASK + app)
    options = "--concurrency", 2, "--max-tasks-per-child", 2, "--without-mingle", "--without-gossip"
    worker = box.start(*METERED, "celery", "--app", "jobs", "worker", *options, stdout=subprocess.DEVNULL)
    try:
        ask = f"import jobs\nfor job in [jobs.ask.delay(number) for number in range({JOBS})]: job.get(200)"
        box.python(ask, env={"PYTHONPATH": box.work})
    finally:
        worker.terminate()
        wait_for(lambda: worker.poll() is not None)
