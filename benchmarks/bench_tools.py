"""The tool decorator beside its peers: each in its own environment, interleaved, with only loopback up."""

import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.harness import Figure, sandbox
from tests.support import reference
from tests.support.sandbox import ISOLATE, ROOT, TOOLS

PEERS = {
    "openlit": ["openlit==1.45.*"],
    "traceloop": ["traceloop-sdk==0.62.*", "httpx"],
    "logfire": ["logfire==6.3.*"],
    "ddtrace": ["ddtrace==4.16.*"],
    "langfuse": ["langfuse==5.4.*"],
}
OWN = ("agenthood", "agenthood_without_spans", "by_hand", "tiktoken_alone", "nothing")
# The caller's time over the fastest peer's.
RATIOS = {"200 B": 0.25, "4 KB": 0.25, "100 KB": 0.25}
CONTENDERS = Path(__file__).with_name("contenders.py")
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 3))
# Label, bytes, calls per round, and the pause between calls in seconds.
SIZES = [
    ("200 B", 200, 100, 0.002),
    ("4 KB", 4000, 100, 0.002),
    ("100 KB", 100_000, 25, 0.015),
    ("1 MB", 10**6, 3, 0.1),
]


def install_peers():
    """Give each peer an environment of its own."""
    for name, requirements in PEERS.items():
        if not (TOOLS / name / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", TOOLS / name], check=True)
            # pip finds no versions that satisfy openlit.
            install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
            subprocess.run([*install, "--python", TOOLS / name, *requirements], check=True)
            (TOOLS / name / "ready").touch()


def measure():
    install_peers()
    yield from isolated_figures(__name__)


def isolated_figures(module):
    """Run a module with only loopback up, and give the figures that it prints."""
    with subprocess.Popen(
        [*ISOLATE, sys.executable, "-m", module], cwd=ROOT, stdout=subprocess.PIPE
    ) as isolated:
        yield from (Figure(*json.loads(line)) for line in isolated.stdout)
    if isolated.returncode:
        sys.exit("the peers run only inside a network namespace, which needs Linux, unshare and ip")


class Sink(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = (
            b"" if "protobuf" in self.headers.get("Content-Type", "") else b'{"endpoints":["/evp_proxy/v2/"]}'
        )
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def receivers():
    """A collector's URL and a StatsD port on loopback, which take everything and keep nothing."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as sink, socket.socket(type=socket.SOCK_DGRAM) as udp:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        udp.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{sink.server_port}", udp.getsockname()[1]
        sink.shutdown()


class Field:
    def __init__(self, box, url, port):
        self.box, self.addresses, self.seed = box, [url, port], 0
        reference.fill_cache(box.work)
        box.env["TIKTOKEN_CACHE_DIR"] = box.work
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
            "text": True,
        }
        self.running = {
            name: box.start(*self.command(name), env=self.home(name), **pipes) for name in (*OWN, *PEERS)
        }
        self.race(self.running, size=10_000, calls=20, pause=0)  # imports and vocabularies

    def command(self, name):
        return [
            TOOLS / name / "bin" / "python" if name in PEERS else sys.executable,
            CONTENDERS,
            name,
            *self.addresses,
        ]

    def home(self, name):
        return {"AGENTHOOD_HOME": self.box.root / name}

    def race(self, names, **request):
        """Each contender's median caller latency and CPU per call, in microseconds."""
        rounds = {name: [] for name in names}
        for _ in range(ROUNDS):
            self.seed += request["calls"]
            for name in names:
                print(json.dumps({**request, "seed": self.seed}), file=self.running[name].stdin, flush=True)
                rounds[name].append(json.loads(self.running[name].stdout.readline()))
        return (
            {name: statistics.median(each[key] for each in rounds[name]) for name in names}
            for key in ("p50", "cpu")
        )

    def fresh(self, names):
        rounds = {name: [] for name in names}
        for _ in range(5):
            for name in names:
                started = time.perf_counter()
                self.box.run(*self.command(name), "once", env=self.home(f"fresh-{name}"))
                rounds[name].append((time.perf_counter() - started) * 1000)
        return {name: statistics.median(times) for name, times in rounds.items()}


def caller_latency(field):
    cases = [(label, size, calls, pause, {}) for label, size, calls, pause in SIZES]
    cases += [(f"{label}, async", *rest, {"awaited": True}) for label, *rest in SIZES[1:2]]
    cases += [(f"{label}, structured", *rest, {"structured": True}) for label, *rest in SIZES[1:3]]
    for label, size, calls, pause, shape in cases:
        names = ["agenthood", "tiktoken_alone", *PEERS, "nothing"]
        p50, cpu = field.race(names, size=size, calls=calls, pause=pause, **shape)
        fastest = min(p50[name] for name in PEERS)
        beside = "µs: " + ", ".join(f"{name} {p50[name]:,.0f}" for name in ("agenthood", *PEERS))
        yield Figure(
            f"Caller's time over the fastest peer's, {label}",
            p50["agenthood"] / fastest,
            "×",
            RATIOS.get(label, 0.5),
            beside,
        )
        peers = {name: cpu[name] - cpu["nothing"] for name in PEERS}
        beside = f"tiktoken {cpu['tiktoken_alone'] - cpu['nothing']:,.0f}; " + ", ".join(
            f"{name} {used:,.0f}" for name, used in peers.items()
        )
        own = cpu["agenthood"] - cpu["tiktoken_alone"]
        yield Figure(f"CPU per paced call, less tiktoken's, {label}", own, "µs", min(peers.values()), beside)


def total_cpu(field):
    for label, size, calls, _ in SIZES:
        names = ["agenthood", "agenthood_without_spans", "tiktoken_alone"]
        _, cpu = field.race(names, size=size, calls=calls * (10 if size < 10**5 else 2), pause=0)
        alone, spanless = cpu["tiktoken_alone"], cpu["agenthood_without_spans"]
        beside = f"tiktoken alone {alone:,.0f}; with spans off {spanless:,.0f}"
        yield Figure(
            f"Total CPU per call, new text, {label}",
            cpu["agenthood"],
            "µs",
            1.1 * alone + 100,
            beside,
        )
        if size == 100_000:
            _, again = field.race(["agenthood"], size=size, calls=1000, pause=0, repeated=True)
            yield Figure(
                "Total CPU per call, 100 KB seen before", again["agenthood"], "µs", cpu["agenthood"] / 10
            )


def figures():
    with sandbox() as box, receivers() as addresses:
        field = Field(box, *addresses)
        yield from caller_latency(field)
        yield from total_cpu(field)
        wall = field.fresh(["agenthood_without_spans", "agenthood", "by_hand"])
        beside = f"with spans too {wall['agenthood']:.0f}"
        yield Figure(
            "Fresh process: one run, one call, StatsD on",
            wall["agenthood_without_spans"],
            "ms",
            wall["by_hand"],
            beside,
        )


if __name__ == "__main__":
    for figure in figures():
        print(json.dumps(figure), flush=True)
