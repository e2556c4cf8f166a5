"""Both proxies and the middleware against a direct connection, in turns, and reports over many calls."""

import http.client
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from agenthood.records import Confidence, now_ms
from benchmarks.harness import AGENTHOOD, Figure, sandbox, timed
from tests.integrations.mcp.wire import SERVE, HttpProxy, call, calls, initialize, lines
from tests.support import ledgers

PROGRAMS = Path(__file__).parent / "programs"
STDIO_SERVER = PROGRAMS / "mcp_stdio_server.py"
HTTP_SERVER = PROGRAMS / "mcp_http_server.py"
SDK_SERVER = PROGRAMS / "mcp_sdk_server.py"
# Label, bytes, calls and seconds between calls.
LOADS = (
    ("200 B", 200, 1000, 0.001),
    ("100 KB, paced", 100_000, 100, 0.02),
    ("100 KB, back to back", 100_000, 200, 0),
    ("1 MB, paced", 1_000_000, 10, 0.15),
)


class Stdio:
    def __init__(self, box, *command):
        began = time.perf_counter()
        self.process = box.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=2**20)
        self.ask(lines(initialize()))
        self.start_ms = (time.perf_counter() - began) * 1000
        self.process.stdin.write(lines({"jsonrpc": "2.0", "method": "notifications/initialized"}))

    def ask(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def close(self):
        self.process.stdin.close()
        return cpu_seconds(self.process)


class Http:
    def __init__(self, process, port):
        self.process, self.connection = process, http.client.HTTPConnection("127.0.0.1", port)

    def ask(self, data):
        self.connection.request("POST", "/mcp", data)
        return self.connection.getresponse().read()


def cpu_seconds(process):
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def in_turns(direct, measured, size, count, pause):
    times = {direct: [], measured: []}
    for number in range(count):
        data = lines(call(number, "read", {"size": size}))
        for client in (direct, measured) if number % 2 else (measured, direct):
            time.sleep(pause)
            began = time.perf_counter()
            answer = client.ask(data)
            times[client].append((time.perf_counter() - began) * 1000)
            assert len(answer) > size
    return times[direct], times[measured]


def compare(name, direct, measured):
    worst = []
    for label, size, count, pause in LOADS:
        plain, through = in_turns(direct, measured, size, count, pause)
        added, beside = median(through) - median(plain), f"direct {median(plain):.3g} ms"
        yield Figure(
            f"{name}, added at p50, {label}",
            added,
            "ms",
            None,
            beside,
        )
        worst.append((max(through) - median(plain), max(plain) - median(plain)))
    held, noise = map(max, zip(*worst, strict=True))
    yield Figure(f"{name}, longest hold-up after the handshake", held, "ms", 50, f"direct {noise:.3g} ms")


def cost(name, box, seconds):
    rows = calls(box)
    assert len(rows) == sum(load[2] for load in LOADS)
    assert {row["confidence"] for row in rows} == {Confidence.APPROX}
    megabytes = sum(row["output_bytes"] for row in rows) / 1e6
    return Figure(
        f"{name}, CPU added in all", seconds, "s", None, f"{len(rows):,} calls, {megabytes:.0f} MB counted"
    )


def over_stdio(name, script, before=(), after=()):
    with sandbox() as box:
        server = (sys.executable, script)
        direct, measured = Stdio(box, *server), Stdio(box, *before, *server, *after)
        yield from compare(name, direct, measured)
        yield Figure(f"{name}, added to start-up", measured.start_ms - direct.start_ms, "ms")
        yield cost(name, box, measured.close() - direct.close())


def over_http():
    with sandbox() as box:
        server = box.start(sys.executable, HTTP_SERVER, stdout=subprocess.PIPE)
        port = int(server.stdout.readline())
        proxy = HttpProxy(box, f"http://127.0.0.1:{port}/mcp")
        direct, measured = Http(server, port), Http(proxy.process, proxy.port)
        measured.ask(lines(initialize()))
        yield from compare("HTTP proxy", direct, measured)
        proxy.process.terminate()
        yield cost("HTTP proxy", box, cpu_seconds(proxy.process))


def from_an_agent():
    for label, size, *_ in LOADS[:2]:
        with sandbox() as box:
            server = (*SERVE, "--name", "bench", "--", sys.executable, SDK_SERVER)
            plain, patched = map(float, box.python(PROGRAMS / "mcp_agent.py", size, *server).stdout.split())
            assert sorted(row["seen_by"] for row in calls(box)) == ["agent"] * 200 + ["server"] * 400
            name = f"Instrumented agent through the proxy, added at p50, {label}"
            yield Figure(name, patched - plain, "ms", None, f"proxy alone {plain:.3g} ms")


def fill(box, count, days=30):
    """Sessions of 200 calls to 20 servers of 15 tools each."""
    rng, start = random.Random(4), now_ms() - days * 86_400_000

    def step(number):
        session = number // 200
        host = ("claude-code", "codex", "cursor")[session % 3]
        where = {
            "server": f"server_{session % 20}",
            "session": f"{session:016x}",
            "project": f"p{session % 7}",
        }
        ts, duration = start + number * days * 86_400_000 // count, int(rng.lognormvariate(10, 1.5))
        return ledgers.call(
            ts, f"tool_{rng.randrange(15)}", 1000, host=host, consumer=host, duration_us=duration, **where
        )

    for first in range(0, count, 50_000):
        ledgers.store(box.home, map(step, range(first, min(first + 50_000, count))))


def reports(count, *commands):
    with sandbox() as box:
        fill(box, count)
        box.configure(metricsExport={"type": "none"})  # reading a config file is part of the cost
        assert json.loads(box.cli("telemetry", "leaderboard", "--json").stdout)["totals"]["calls"] == count
        for command in commands:
            words = (*AGENTHOOD, "telemetry", *command.split())
            timing = sorted(timed(box, *words) for _ in range(3))[1]
            name, ranked = f"`telemetry {command}`, {count:,} calls", "leaderboard" in command
            yield timing.figure(name, 0.5 if ranked else None)
            if ranked:
                yield Figure(f"{name}, memory", timing.megabytes, "MB", 100)


def measure():
    yield from over_stdio("stdio proxy", STDIO_SERVER, before=(*SERVE, "--name", "bench", "--"))
    yield from over_http()
    yield from over_stdio("Middleware", SDK_SERVER, after=["instrumented"])
    yield from from_an_agent()
    yield from reports(1000, "leaderboard")
    yield from reports(
        1_000_000,
        *("leaderboard", "leaderboard --by tool --since 7d", "report --by session", "coverage --since 30d"),
        *("export --format csv --since 3d", "export --format json --since 3d"),
    )
