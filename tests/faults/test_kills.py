"""`kill -9` at seeded random points. Log scans have their own such test, beside the readers."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.receivers import free_port, wait_for
from tests.support.sandbox import parse_metrics

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"


def test_two_hundred_kills_of_writers_and_ingesters_lose_and_repeat_nothing(box):
    box.expect_faults()
    finished = json.loads(box.python(PROGRAMS / "killer.py").stdout)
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
        PROGRAMS / "thirty_two_writers.py",
    )
    scrapes = [{}]
    while writers.poll() is None:
        scrapes.append(scrape())
        assert all(scrapes[-1][name] >= value for name, value in scrapes[-2].items())
    assert writers.returncode == 0
    assert len({sum(each.values()) for each in scrapes}) > 2
    assert scrape()['agenthood_member_invocations_total{member="a"}'] == 6400
