"""Import, runs, `record_usage`, bursts, exit, and long runs."""

import json
import socket
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

from agenthood.home import LEDGER
from benchmarks.harness import Figure, sandbox
from tests.support.receivers import Collector

PROGRAMS = Path(__file__).parent / "programs"


def milliseconds(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def interleaved(works, rounds):
    """The median of each work's figure."""
    return [
        statistics.median(each)
        for each in zip(*([work() for work in works] for _ in range(rounds)), strict=True)
    ]


def in_process(export):
    with sandbox() as box:
        sources = ["pass", "import agenthood", "from agenthood import tool, run"]
        works = [
            lambda source=source: milliseconds(lambda: box.run(sys.executable, "-c", source))
            for source in sources
        ]
        bare, imported, used = interleaved(works, 15)
        yield Figure(
            "`import agenthood`, above bare Python",
            imported - bare,
            "ms",
            None,
            f"with `tool` and `run` loaded {used - bare:.0f}",
        )

    with sandbox() as box, closing(Collector()) as collector:
        box.configure(metricsExport=export, otel={"endpoint": collector.url})
        for work, label, limit in [
            ("run", "Empty run", 1000),
            ("async_run", "Empty async run", 1000),
            ("record_usage", "`record_usage`", None),
        ]:
            p50, cpu = json.loads(box.python(PROGRAMS / "timed_work.py", work).stdout)
            yield Figure(f"{label}, spans and StatsD on", p50, "µs", limit, f"CPU {cpu:.0f}")

        collector.bodies.clear()
        peak = int(box.python(PROGRAMS / "burst.py").stdout) / 1024
        lost = 20_000 - len(box.steps("call"))
        yield Figure(
            "Burst of 20,000 calls of 4 KB: counts lost",
            lost,
            "calls",
            0,
            f"{20_001 - len(collector.spans())} spans lost; peak {peak:.0f} MB",
        )

        script = PROGRAMS / "empty_run.py"

        def exit_with(status):
            collector.status = status
            return milliseconds(lambda: box.python(script))

        healthy, dead = interleaved([lambda: exit_with(200), lambda: exit_with(503)], 3)
        yield Figure("Exit delayed by a dead collector", dead - healthy, "ms", 1000)


def long_lived(export):
    with sandbox() as box, closing(Collector()) as collector:
        box.configure(metricsExport=export, otel={"endpoint": collector.url})
        grown = float(box.python(PROGRAMS / "chain_of_runs.py").stdout)
        yield Figure("Memory gained in 10,000 runs that each start the next", grown, "MB", 5)
    with sandbox() as box:
        box.expect_faults()
        box.configure(metricsExport=export)
        (box.home / LEDGER).write_text("a file, where the ledger's folder should be")
        ratio = float(box.python(PROGRAMS / "refused_ledger.py").stdout)
        yield Figure("CPU per run with an unwritable home, after 6,500 runs over at first", ratio, "×", 1.3)


def measure():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        export = {"type": "statsd", "port": udp.getsockname()[1]}
        yield from in_process(export)
        yield from long_lived(export)
