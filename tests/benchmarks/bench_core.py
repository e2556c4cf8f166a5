"""Import, runs, `record_usage`, bursts, exit, and the cost of reading a small and a large ledger."""

import json
import socket
import statistics
import sys
import time
from contextlib import closing

from tests.benchmarks.harness import Figure, sandbox
from tests.support.receivers import Collector

TIMED = """
    import agenthood, asyncio, json, statistics, sys, time
    RESPONSE = {"model": "gpt-4o", "usage": {"prompt_tokens": 900, "completion_tokens": 40}}
    async def run():
        with agenthood.run("member-1"): pass
    async def async_run():
        async with agenthood.run("member-1"): pass
    async def record_usage():
        agenthood.record_usage(RESPONSE)
    async def main(work, calls=500):
        await work()
        agenthood.flush()
        times, cpu = [], time.process_time()
        for _ in range(calls):
            started = time.perf_counter()
            await work()
            times.append(time.perf_counter() - started)
            time.sleep(0.001)
        agenthood.flush()
        print(json.dumps([statistics.median(times) * 1e6, (time.process_time() - cpu) / calls * 1e6]))
    asyncio.run(main(globals()[sys.argv[1]]))
"""
BURST = """
    import agenthood, json, time
    page = agenthood.tool(name="page")(lambda number: f"line {number} of the page\\n" * 200)
    with agenthood.run("burst"):
        for number in range(20_000):
            page(number)
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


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
            30,
            f"with `tool` and `run` loaded {used - bare:.0f}",
        )

    with sandbox() as box, closing(Collector()) as collector:
        box.configure(metricsExport=export, otel={"endpoint": collector.url})
        for work, label, limit in [
            ("run", "Empty run", 1000),
            ("async_run", "Empty async run", 1000),
            ("record_usage", "`record_usage`", None),
        ]:
            p50, cpu = json.loads(box.python(TIMED, work).stdout)
            yield Figure(f"{label}, spans and StatsD on", p50, "µs", limit, f"CPU {cpu:.0f}")

        collector.bodies.clear()
        peak = int(box.python(BURST).stdout) / 1024
        lost = 20_000 - len(box.steps("call", "tool_defs", "hook"))
        yield Figure(
            "Burst of 20,000 calls of 4 KB: counts lost",
            lost,
            "calls",
            0,
            f"{20_001 - len(collector.spans())} spans lost; peak {peak:.0f} MB",
        )

        script = "import agenthood\nwith agenthood.run('a'): pass"

        def exit_with(status):
            collector.status = status
            return milliseconds(lambda: box.python(script))

        healthy, dead = interleaved([lambda: exit_with(200), lambda: exit_with(503)], 3)
        yield Figure("Exit delayed by a dead collector", dead - healthy, "ms", 1000)


def measure():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        export = {"type": "statsd", "port": udp.getsockname()[1]}
        yield from in_process(export)
