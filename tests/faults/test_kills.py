"""`kill -9` at seeded random points. Log scans have their own such test, beside the readers."""

import json
import subprocess
import sys
from urllib.request import urlopen

from tests.support.receivers import free_port, wait_for
from tests.support.sandbox import parse_metrics

# Each victim is forked from one warm process, so that the kill lands in the work and not in an import.
KILLER = """
    import agenthood, json, os, random, sys, time
    from agenthood.store.ledger.opening import ingest_if_free, open_ledger
    from agenthood.measure.tokens import vocabulary
    from agenthood.core import process
    process.INGEST_AT_BYTES = 20_000
    vocabulary.encoding()
    size, home, rng = agenthood.tool(len), os.environ["AGENTHOOD_HOME"], random.Random(8)
    def work(name):
        with agenthood.run(name):
            size("x"), size("y")
    def write(name, receipts):
        while True:
            work(name)
            os.write(receipts, b".")
    def ingest(name, receipts):
        while True:
            for _ in range(5):
                work(name)
                os.write(receipts, b".")
            ingest_if_free(home)
            with open_ledger(home): pass
    work("warm-up")
    finished = {}
    for round in range(100):
        victims = []
        for job in (write, ingest):
            name, (source, receipts) = f"{job.__name__}-{round}", os.pipe()
            if not (pid := os.fork()):
                job(name, receipts)
            os.close(receipts)
            victims.append((name, pid, open(source, "rb", buffering=0)))
        rng.shuffle(victims)
        for name, pid, source in victims:
            first = source.read(1)
            time.sleep(rng.uniform(0, 0.02))
            os.kill(pid, 9)
            assert os.waitpid(pid, 0)[1] == 9
            with source:
                finished[name] = len(first + source.read())
    print(json.dumps(finished))
"""


def test_two_hundred_kills_of_writers_and_ingesters_lose_and_repeat_nothing(box):
    box.expect_faults()
    finished = json.loads(box.python(KILLER).stdout)
    rows = {row["name"]: row for row in box.report("status")["rows"]}
    assert len(finished) == 200
    for name, receipts in finished.items():
        row = rows[name]
        # The one run in progress either ended before its receipt, or is unfinished, or had not begun.
        assert receipts <= row["runs"] <= row["runs"] + row["unfinished"] <= receipts + 1
        assert 2 * row["runs"] <= row["tools"][0]["calls"] <= 2 * (row["runs"] + row["unfinished"])
    assert sum(run["outcome"] == "succeeded" for run in box.runs()) == sum(
        row["runs"] for row in rows.values()
    )
    assert {fault["error"] for fault in box.steps("fault")} <= {"TornLine"}


def test_counters_never_go_down_beside_thirty_two_writers(box):
    port = free_port()
    box.start(sys.executable, "-m", "agenthood", "metrics", "--port", port, stderr=subprocess.DEVNULL)

    def scrape():
        with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            return {
                name: value
                for name, value in parse_metrics(answer.read().decode()).items()
                if "_total" in name
            }

    wait_for(lambda: scrape() == {})
    writers = box.start(
        sys.executable,
        box.script("""
        import agenthood, os, time
        from agenthood.measure.tokens import vocabulary
        vocabulary.encoding()
        size, children = agenthood.tool(len), []
        for _ in range(32):
            if not (pid := os.fork()):
                for _ in range(200):
                    with agenthood.run("a"):
                        size("x")
                        time.sleep(0.005)
                os._exit(0)
            children.append(pid)
        assert not any(os.waitpid(pid, 0)[1] for pid in children)
    """),
    )
    scrapes = [{}]
    while writers.poll() is None:
        scrapes.append(scrape())
        assert all(scrapes[-1][name] >= value for name, value in scrapes[-2].items())
    assert writers.returncode == 0
    assert len({sum(each.values()) for each in scrapes}) > 2
    assert scrape()['agenthood_member_invocations_total{member="a"}'] == 6400
