"""Reports and scrapes on a ledger of ten million steps from ten thousand tenants."""

import json
import os
import random
import subprocess
import sys
import time
from statistics import median
from urllib.request import urlopen

from agenthood.records import Run, now_ms
from agenthood.store.ledger.journal import Writer
from benchmarks.harness import AGENTHOOD, Figure, sandbox, start_timed, timed, timing_of
from tests.support.ledgers import DAY, MEMBERS, TOOLS, call, model, share, store
from tests.support.receivers import free_port, wait_for

STEPS, TENANTS, DAYS, PER_RUN = int(os.environ.get("BENCH_STEPS", 10**7)), 10_000, 45, 20
REPRICED = STEPS // 10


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


def fill_unpriced(home, calls):
    """Runs of ten calls to a model that has no price, with their end and five shares for their causes."""
    chance, start, batch = random.Random(1), now_ms() - DAYS * DAY, []
    for number in range(runs := calls // 10):
        ts, labels = start + number * DAYS * DAY // runs, {"tenant": f"tenant-{chance.randrange(TENANTS)}"}
        whole = Run(ts, f"{ts:011x}{number:012x}", chance.choice(list(MEMBERS)), "succeeded", labels=labels)
        stamps = {"member": whole.member, "run": whole.id, "labels": labels, "provider": "azure"}
        batch += [whole, *[model(ts, None, "prod", **stamps)] * 10]
        tokens = {"model": "prod", "input_tokens": 1800, "output_tokens": 200}
        batch += [share(ts, tool, 1800, None, **tokens, **stamps) for _, tool, _ in TOOLS[:5]]
        if len(batch) >= 200_000 or number == runs - 1:
            store(home, batch)
            batch = []


def repricing():
    """A report finds an alias for all earlier calls, while a writer appends to the journal."""
    with sandbox() as box:
        fill_unpriced(box.home, REPRICED)
        status = *AGENTHOOD, "status", "--json"
        timed(box, *status)
        yield timed(box, *status).figure(f"`status` beside {REPRICED:,} calls that still have no price", 0.5)
        box.configure(modelAliases={"prod": "gpt-4o"})
        report, writer, waits = start_timed(box, *status), Writer(str(box.home)), []
        while report.poll() is None:
            started = time.perf_counter()
            writer.append([call(now_ms())])
            waits.append(time.perf_counter() - started)
            time.sleep(0.02)
        took = timing_of(report)
        assert round(json.loads(took.output)["totals"]["cost_usd"], 2) == round(REPRICED * 0.00325, 2)
        yield took.figure(f"Pricing {REPRICED:,} earlier calls", 30)
        yield Figure("A writer's longest append meanwhile", max(waits) * 1000, "ms", 100)


def measure():
    yield from repricing()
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
