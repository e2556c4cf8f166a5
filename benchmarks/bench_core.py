"""Import, runs, `record_usage`, bursts, exit, the event loop's stalls, and long runs."""

import json
import socket
import statistics
import sys
import time
from contextlib import closing

from agenthood.home import LEDGER
from benchmarks.harness import Figure, sandbox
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
            await asyncio.sleep(0.001)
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
STALL = """
    import asyncio, time
    import agenthood
    page = agenthood.tool(name="page")(lambda size: "".join(f"word {n} " for n in range(size // 10)))
    async def main():
        gaps = []
        async def watch():
            while True:
                started = time.perf_counter()
                await asyncio.sleep(0.001)
                gaps.append(time.perf_counter() - started)
        watcher = asyncio.create_task(watch())
        for size in (6000, 100_000, 100_000):
            await asyncio.sleep(0.01)
            async with agenthood.run("a"):
                page(size)
                agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 900}})
        await asyncio.sleep(1.2)  # until the spans have been sent
        print(max(gaps) * 1000)
    asyncio.run(main())
"""
CHAIN = """
    import agenthood, asyncio
    megabytes = lambda: int(open("/proc/self/statm").read().split()[1]) / 256
    @agenthood.member("tick")
    async def tick(left, done):
        global start, task
        if left == 10_000:
            start = megabytes()
        task = asyncio.create_task(tick(left - 1, done)) if left else done.set()
    async def main():
        await tick(15_000, done := asyncio.Event())
        await done.wait()
        print(megabytes() - start)
    asyncio.run(main())
"""
REFUSED = """
    import agenthood, time
    def runs(count):
        started = time.process_time()
        for _ in range(count):
            with agenthood.run("a"): pass
        return time.process_time() - started
    _, first, _, last = runs(100), runs(1000), runs(5400), runs(1000)
    print(last / first)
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
        lost = 20_000 - len(box.steps("call"))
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


def long_lived(export):
    with sandbox() as box, closing(Collector()) as collector:
        box.configure(metricsExport=export, otel={"endpoint": collector.url})
        stalls = sorted(float(box.python(STALL).stdout) for _ in range(5))
        label = "Longest stall of the event loop, first run included"
        yield Figure(label, stalls[2], "ms", 50, f"the worst of five processes {stalls[-1]:.0f}")
        grown = float(box.python(CHAIN).stdout)
        yield Figure("Memory gained in 10,000 runs that each start the next", grown, "MB", 5)
    with sandbox() as box:
        box.expect_faults()
        box.configure(metricsExport=export)
        (box.home / LEDGER).write_text("a file, where the ledger's folder should be")
        ratio = float(box.python(REFUSED).stdout)
        yield Figure("CPU per run with an unwritable home, after 6,500 runs over at first", ratio, "×", 1.3)


def measure():
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        export = {"type": "statsd", "port": udp.getsockname()[1]}
        yield from in_process(export)
        yield from long_lived(export)
