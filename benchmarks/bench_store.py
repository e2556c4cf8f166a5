"""Reports and scrapes on a ledger of ten million steps from ten thousand tenants."""

import os
import random
import subprocess
import sys
import time
from statistics import median
from urllib.request import urlopen

from agenthood.records import Run, now_ms
from benchmarks.harness import AGENTHOOD, Figure, sandbox, timed
from tests.support.ledgers import DAY, MEMBERS, TOOLS, call, model, store
from tests.support.receivers import free_port, wait_for

STEPS, TENANTS, DAYS, PER_RUN = int(os.environ.get("BENCH_STEPS", 10**7)), 10_000, 45, 20


def fill(home, steps):
    """Runs of twenty steps, in order of time: their end, ten model calls and nine tool calls."""
    chance, start, runs, batch = random.Random(1), now_ms() - DAYS * DAY, steps // PER_RUN, []
    for number in range(runs):
        ts, member = start + number * DAYS * DAY // runs, chance.choice(list(MEMBERS))
        provider, name = MEMBERS[member][3]
        labels = {"tenant": f"tenant-{chance.randrange(TENANTS)}", "env": "prod"}
        whole = Run(
            ts, f"{ts:011x}{number:012x}", member, "succeeded", chance.randrange(10**8), labels=labels
        )
        stamps = {"member": member, "run": whole.id, "labels": labels}
        server, tool, tokens = chance.choice(TOOLS)
        batch += [
            whole,
            *[call(ts, tool, tokens, server=server, duration_us=chance.randrange(10**6), **stamps)] * 9,
        ]
        batch += [model(ts, chance.random() / 10, name, provider=provider, **stamps)] * 10
        if len(batch) >= 200_000 or number == runs - 1:
            store(home, batch)
            batch = []


def scrape_ms(box):
    port = free_port()
    server = box.start(
        sys.executable, "-m", "agenthood", "metrics", "--port", port, stderr=subprocess.DEVNULL
    )

    def scrape():
        started = time.perf_counter()
        with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            series = answer.read().count(b"\nagenthood")
        return (time.perf_counter() - started) * 1000, series

    series = wait_for(scrape)[1]
    found = median(scrape()[0] for _ in range(40))
    server.terminate()
    return found, series


def measure():
    with sandbox() as small, sandbox() as large:
        fill(small.home, 10_000)
        started = time.process_time()
        fill(large.home, STEPS)
        size = (large.home / "ledger" / "ledger.db").stat().st_size
        each = (time.process_time() - started) / STEPS * 1e6
        yield Figure(f"Ingest, per step of {STEPS:,}", each, "µs", None, f"{size / STEPS:.0f} bytes on disk")
        for command, limit in [
            ("status --by tenant --since 30d", 0.5),
            ("status --by tenant --since 30d --json", 0.5),
            ("runs --sort cost --limit 20", 0.5),
            ("runs --sort duration --limit 20 --since 1d", None),
            ("status", None),
            ("status --by day", None),
            ("status --where tenant=tenant-7 --since 7d", None),
            ("telemetry leaderboard", None),
            ("metrics --print", None),
        ]:
            best = min(timed(large, *AGENTHOOD, *command.split()) for _ in range(3))
            yield best.figure(f"`{command}`", limit)
        (few, _), (many, series) = scrape_ms(small), scrape_ms(large)
        yield Figure(f"Scrape of {series:,} series", many, "ms", 20, f"{few:.1f} at ten thousand steps")
