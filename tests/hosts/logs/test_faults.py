"""Scans in real processes, killed or racing."""

import json
import random
import shutil
import subprocess
import sys
import time

import pytest

from tests.hosts.logs.made_up import busy_months
from tests.hosts.samples import PROGRAMS


@pytest.mark.extended
def test_a_scan_killed_at_any_point_loses_nothing_and_repeats_nothing(user, box):
    totals = tuple(busy_months(user.root / ".claude", 5))
    expected = user.report("subagent").document()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    scanner = box.start(sys.executable, PROGRAMS / "killed_scans.py", **pipes)

    def scan(parallel, delay):
        print(1000 if parallel else 10**12, round(delay * 1000), file=scanner.stdin, flush=True)
        return int(scanner.stdout.readline())

    shutil.rmtree(box.home)
    started = time.monotonic()
    assert scan(False, 0) == 0
    whole, chance, kills = time.monotonic() - started, random.Random(6), 0
    while kills < 60:
        shutil.rmtree(box.home)
        endings = [scan(chance.random() < 0.5, chance.uniform(0.001, whole)) for _ in range(2)]
        assert set(endings) <= {0, -9}
        kills += endings.count(-9)
        if endings[0] == 0:
            whole *= 0.8
        assert user.report("subagent").document() == expected
    assert user.buckets() == totals
    assert scanner.communicate(timeout=60) == ("", "")  # the pipes close only when no worker is left


def test_scans_at_once_agree(user, box):
    totals = busy_months(user.root / ".claude", 8)
    command = sys.executable, "-m", "agenthood", "usage", "report", "--by", "day", "--json"
    racers = [box.start(*command, stdout=subprocess.PIPE) for _ in range(4)]
    (answer,) = {racer.communicate()[0] for racer in racers}
    assert json.loads(answer)["totals"]["total_tokens"] == sum(totals)
