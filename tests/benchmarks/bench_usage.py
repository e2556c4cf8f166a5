"""Reports on generated Claude Code logs, beside ccusage."""

import json
import shutil

from tests.benchmarks.harness import AGENTHOOD, Figure, sandbox, timed
from tests.sources.logs.made_up import MODELS, busy_months, reply, write
from tests.support.sandbox import program

USAGE = (*AGENTHOOD, "usage")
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


def beside(peer):
    return f"; ccusage {peer.wall:.2f} s, CPU {peer.cpu:.2f} s"


def side_by_side(box, megabytes, rounds):
    """The best of some rounds: ccusage, a first report, a later one, after a new turn and a new model."""
    shutil.rmtree(box.user / ".claude", ignore_errors=True)
    totals = busy_months(box.user / ".claude", megabytes)
    extra, results = box.user / ".claude/projects/-w-shop/new.jsonl", []
    for _ in range(rounds):
        shutil.rmtree(box.home, ignore_errors=True)
        extra.unlink(missing_ok=True)
        runs = [timed(box, program("ccusage"), "daily", "--json", "--offline")]
        runs += [timed(box, *BY_DAY), timed(box, *BY_DAY)]
        for model in (MODELS[0], "claude-opus-4-5"):
            write(extra, reply(model, 5, 5, model=model), mode="a")
            runs.append(timed(box, *BY_DAY))
        results.append(runs)
    theirs, ours = (json.loads(run.output)["totals"] for run in results[0][:2])
    names = ("inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens")
    buckets = [ours[f"{name}_tokens"] for name in ("input", "cache_read", "cache_write", "output")]
    assert buckets == [theirs[name] for name in names] == totals
    assert abs(ours["cost_usd"] - theirs["totalCost"]) < 0.01
    return [min(runs) for runs in zip(*results, strict=True)]


def measure():
    with sandbox() as box:
        peer, first, later, *_ = side_by_side(box, 2, 3)
        yield first.figure("usage report, 2 MB, first", beside=beside(peer))
        yield later.figure("usage report, 2 MB, later")

        peer, tenth, *_ = side_by_side(box, 50, 3)
        yield tenth.figure("usage report, 50 MB, first", beside=beside(peer))
        for which in ("first", "later"):
            yield timed(box, *USAGE, "report", "--by", "tool").figure(
                f"usage report --by tool, 50 MB, {which}"
            )

        peer, first, later, grown, changed = side_by_side(box, 500, 3)
        yield first.figure("usage report, 500 MB, first", peer.wall, beside(peer))
        yield later.figure("usage report, 500 MB, later", peer.wall / 4, beside(peer))
        yield grown.figure("usage report, 500 MB, after one new turn", peer.wall / 4, beside(peer))
        yield changed.figure("usage report, 500 MB, after a turn of a new model", peer.wall / 4, beside(peer))
        theirs = f"ccusage {peer.megabytes:.0f} MB"
        yield Figure("usage report, 500 MB, largest process", first.megabytes, "MB", 150, theirs)
        yield Figure("usage report, 500 MB against 50 MB", first.wall / tenth.wall, "times", 10)
        yield timed(box, *USAGE, "leaderboard", "--by", "model").figure("usage leaderboard, 500 MB")
        yield timed(box, *USAGE, "export", "--format", "csv").figure("usage export, 500 MB")
        yield timed(box, *AGENTHOOD, "leaderboard").figure("leaderboard, 500 MB")
        box.configure(metricsExport={"hostUsage": True})
        yield Figure("scrape with host usage, 500 MB", float(box.python(SCRAPES).stdout) * 1000, "ms", 20)
