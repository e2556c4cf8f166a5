"""Reports on generated Claude Code logs, beside ccusage."""

import json
import os
import shutil
import subprocess
import sys
import time
from typing import NamedTuple

from tests.benchmarks.harness import Figure, sandbox
from tests.support.sandbox import program
from tests.usage.made_up import busy_months, reply, write

USAGE = (sys.executable, "-m", "agenthood", "usage")
BY_DAY = (*USAGE, "report", "--by", "day", "--json")
SCRAPES = """
    import time
    from agenthood import config
    from agenthood.reports import metrics
    settings, times = config.load(), []
    for _ in range(20):
        started = time.perf_counter()
        metrics.snapshot(settings)
        times.append(time.perf_counter() - started)
    print(sorted(times)[10])
"""


class Run(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # of its largest process
    output: bytes

    def figure(self, name, limit=None, peer=None):
        beside = f"; ccusage {peer.wall:.2f} s, CPU {peer.cpu:.2f} s" if peer else ""
        return Figure(name, self.wall, "s", limit, f"CPU {self.cpu:.2f} s{beside}")


def timed(box, *command):
    started = time.perf_counter()
    process = box.start(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return Run(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output)


def side_by_side(box, megabytes, rounds):
    """The best of some rounds, for ccusage, a first report, a later one, and one after a new turn."""
    shutil.rmtree(box.user / ".claude", ignore_errors=True)
    totals = busy_months(box.user / ".claude", megabytes)
    extra, results = box.user / ".claude/projects/-w-shop/new.jsonl", []
    for _ in range(rounds):
        shutil.rmtree(box.home, ignore_errors=True)
        extra.unlink(missing_ok=True)
        runs = [timed(box, program("ccusage"), "daily", "--json", "--offline")]
        runs += [timed(box, *BY_DAY), timed(box, *BY_DAY)]
        write(extra, reply("new", 5, 5, model="claude-sonnet-4-5"))
        results.append([*runs, timed(box, *BY_DAY)])
    theirs, ours = (json.loads(run.output)["totals"] for run in results[0][:2])
    names = ("inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens")
    buckets = [ours[f"{name}_tokens"] for name in ("input", "cache_read", "cache_write", "output")]
    assert buckets == [theirs[name] for name in names] == totals
    assert abs(ours["cost_usd"] - theirs["totalCost"]) < 0.01
    return [min(runs) for runs in zip(*results, strict=True)]


def measure():
    with sandbox() as box:
        peer, first, later, _ = side_by_side(box, 2, 3)
        yield first.figure("usage report, 2 MB, first", peer=peer)
        yield later.figure("usage report, 2 MB, later")

        peer, tenth, _, _ = side_by_side(box, 50, 3)
        yield tenth.figure("usage report, 50 MB, first", peer=peer)
        for which in ("first", "later"):
            yield timed(box, *USAGE, "report", "--by", "tool").figure(
                f"usage report --by tool, 50 MB, {which}"
            )

        peer, first, later, grown = side_by_side(box, 500, 3)
        yield first.figure("usage report, 500 MB, first", peer.wall, peer)
        yield later.figure("usage report, 500 MB, later", peer.wall / 4, peer)
        yield grown.figure("usage report, 500 MB, after one new turn", peer.wall / 4, peer)
        beside = f"ccusage {peer.megabytes:.0f} MB"
        yield Figure("usage report, 500 MB, largest process", first.megabytes, "MB", 150, beside)
        yield Figure("usage report, 500 MB against 50 MB", first.wall / tenth.wall, "times", 10)
        yield timed(box, *USAGE, "leaderboard", "--by", "model").figure("usage leaderboard, 500 MB")
        yield timed(box, *USAGE, "export", "--format", "csv").figure("usage export, 500 MB")
        yield timed(box, *USAGE[:-1], "leaderboard").figure("leaderboard, 500 MB")
        box.configure(metricsExport={"hostUsage": True})
        yield Figure("scrape with host usage, 500 MB", float(box.python(SCRAPES).stdout) * 1000, "ms", 20)
