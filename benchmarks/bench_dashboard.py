"""`dashboard`, `doctor` and `prune` as whole processes, and the ledger's growth."""

import time

from agenthood.records import now_ms
from agenthood.store.ledger import journal, prune
from agenthood.store.ledger.opening import open_ledger
from benchmarks.harness import AGENTHOOD, Figure, sandbox, start_timed, timed, timing_of
from tests.reports.browser import chromium, visit
from tests.support.ledgers import DAY, call, fill, model, run, share, store


def measure():
    yield from growth()
    for runs in (100, 35_000):
        with sandbox() as box:
            events = fill(box.home, runs, days=365)
            size = f"{events:,} events"
            yield Figure(f"ledger, {size}", prune.size_on_disk(str(box.home)) / events, "B an event")
            for command in ("dashboard", "doctor"):
                yield timed(box, *AGENTHOOD, command).figure(f"`{command}`, {size}")
            yield from page(box.work / "agenthood-dashboard.html", size)
            yield from pruning(box, size)


def growth(count=30_000):
    """Over 90 days, with 5 members, 20 tools and a new session every 100 events."""

    def names(n):
        return {"member": f"the-member-{n % 5}", "run": f"{n // 10:023x}", "project": "storefront"}

    def proxied(n):
        return {
            "session": f"{n // 100:032x}",
            "host": "claude-code",
            "launch": "npx",
            "project": "storefront",
        }

    kinds = {
        "run": lambda ts, n: run(ts, f"the-member-{n % 5}", pid=4242, machine="build-01"),
        "model call": lambda ts, n: model(ts, 0.02, **names(n)),
        "tool call in a run": lambda ts, n: call(ts, f"tool_name_{n % 20}", duration_us=n, **names(n)),
        "proxied tool call": lambda ts, n: call(ts, f"tool_name_{n % 20}", server="github", **proxied(n)),
        "cost share": lambda ts, n: share(
            ts, f"tool_name_{n % 20}", 9000, 10**7, server="github", **names(n)
        ),
    }
    start = now_ms() - 90 * DAY
    for kind, make in kinds.items():
        with sandbox() as box:
            store(box.home, (make(start + n * 90 * DAY // count, n) for n in range(count)))
            yield Figure(f"ledger growth, {kind}", prune.size_on_disk(str(box.home)) / count, "B an event")


def page(file, size):
    with chromium() as browser:
        started = time.perf_counter()
        with visit(browser, file):
            drawn = time.perf_counter() - started
    yield Figure(f"page drawn, {size}", drawn, "s", beside=f"{file.stat().st_size / 1e6:.2f} MB")


def pruning(box, size):
    """Beside a writer, and a reader that must ingest what it wrote, as a scrape does."""
    home, appends, reads = str(box.home), [0.0], [0.0]
    writer, before = journal.Writer(home), prune.size_on_disk(home)
    process = start_timed(box, *AGENTHOOD, "prune", "--older-than", "90d")
    while process.poll() is None:
        started = time.perf_counter()
        writer.append([call(now_ms())])
        appends.append(time.perf_counter() - started)
        with open_ledger(home):
            reads.append(time.perf_counter() - started)
        time.sleep(0.05)
    beside = f"; ledger {before / 1e6:.1f} to {prune.size_on_disk(home) / 1e6:.1f} MB"
    yield timing_of(process).figure(f"`prune` a year to 90 days, {size}", beside=beside)
    yield Figure(
        "slowest scrape meanwhile",
        max(reads) * 1e3,
        "ms",
        beside=f"slowest write {max(appends) * 1e3:.1f} ms",
    )
