"""A busy async service beside the peers: CPU of all threads, set-up, a large neighbour, and memory."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from benchmarks.bench_sdks import install_openai, python_of
from benchmarks.bench_tools import PEERS, isolated_figures, receivers
from benchmarks.harness import Figure, sandbox
from tests.support.sandbox import ROOT

PROGRAMS = Path(__file__).parent / "programs"
ROUNDS, RUNS = int(os.environ.get("BENCH_ROUNDS", 3)), 900
REQUESTS = 200_000
PATH = os.pathsep.join(map(str, (ROOT, ROOT / "exporters", ROOT / "benchmarks")))


def measure():
    install_openai()
    yield from isolated_figures(__name__)


def serve(name, addresses):
    """One fresh process's figures."""
    with sandbox() as box:
        command = python_of(name), PROGRAMS / "busy_service.py", name, *addresses, RUNS
        figures = json.loads(box.run(*command, env={"PYTHONPATH": PATH}).stdout)
        if name == "agenthood":
            assert len(box.steps("model")) == 3 * len(box.runs()) > 3 * RUNS and not box.steps("fault")
        return figures


def beside_the_peers(addresses):
    names = ("nothing", "agenthood", *PEERS)
    rounds = [{name: serve(name, addresses) for name in names} for _ in range(ROUNDS)]
    cpu, rate, set_up = (
        {name: statistics.median(each[name][key] for each in rounds) for name in names}
        for key in ("cpu_ms", "runs_a_second", "set_up")
    )
    for name in names:
        beside = f"{rate[name]:.0f} runs a second; set-up and first run {set_up[name]:.2f} s"
        yield Figure(f"CPU a run, {name}", cpu[name], "ms", beside=beside)
    lightest = min(PEERS, key=cpu.get)
    added = {name: cpu[name] - cpu["nothing"] for name in names}
    yield Figure(
        "CPU added, over the lightest peer's", added["agenthood"] / added[lightest], "×", 1, lightest
    )
    yield Figure("Set-up and first run", set_up["agenthood"], "s", statistics.median(map(set_up.get, PEERS)))


def alone(addresses):
    url, port = addresses
    with sandbox() as box:
        box.configure(metricsExport={"type": "statsd", "port": port}, otel={"endpoint": url})
        for kind in ("text", "base64", "dicts"):
            added = [float(box.python(PROGRAMS / "large_neighbour.py", kind).stdout) for _ in range(ROUNDS)]
            yield Figure(
                f"Added to another run by a 4 MB result of {kind}", statistics.median(added), "ms", 50
            )
        program = box.start(
            python_of("agenthood"), PROGRAMS / "many_requests.py", REQUESTS, stdout=subprocess.PIPE
        )
        sizes = json.loads(program.communicate()[0])
        beside = "MB after each fifth: " + ", ".join(f"{size:.0f}" for size in sizes)
        yield Figure(
            f"Memory gained in the last 60% of {REQUESTS:,} requests", sizes[-1] - sizes[1], "MB", 5, beside
        )


if __name__ == "__main__":
    with receivers() as addresses:
        for figures in (beside_the_peers, alone):
            for figure in figures(addresses):
                print(json.dumps(figure), flush=True)
