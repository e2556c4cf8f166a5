"""Three homes, standing in for three machines, feed one StatsD server and one Prometheus.

Needs `prometheus` and Etsy's `statsd` on PATH. Everything runs on loopback, in a temporary folder.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

MACHINES = {"busy": (16, 0), "steady": (2, 0), "flaky": (2, 2)}  # runs, and how many of them fail
AGENT = """
import agenthood, contextlib, sys, time
runs, failures = map(int, sys.argv[1:])
for number in range(runs):
    with contextlib.suppress(TimeoutError), agenthood.run("the-scribe"):
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        agenthood.record_usage({"model": "gpt-4o", "usage": usage})
        time.sleep(0.01)
        if number < failures:
            raise TimeoutError
"""
QUERIES = {
    "runs": "sum(agenthood_member_invocations_total)",
    "failures": "sum(agenthood_member_failures_total)",
    "cost in USD": "sum(agenthood_cost_usd_total)",
    "success rate": """
        sum by (member) (agenthood_member_invocations_total - agenthood_member_failures_total
          - (agenthood_member_parked_total or 0 * agenthood_member_invocations_total)
          - (agenthood_member_cancelled_total or 0 * agenthood_member_invocations_total))
        / sum by (member) (agenthood_member_invocations_total
          - (agenthood_member_parked_total or 0 * agenthood_member_invocations_total)
          - (agenthood_member_cancelled_total or 0 * agenthood_member_invocations_total))""",
    "mean of the rates (wrong)": "avg(agenthood_member_success_rate)",
    "mean run time in ms": """
        1000 * sum by (member) (agenthood_member_duration_seconds_sum)
        / sum by (member) (agenthood_member_duration_seconds_count)""",
    "fullest daily budget": 'max(agenthood_budget_used_ratio{period="daily"})',
}
COUNTERS = {
    "runs": "agenthood.member.the-scribe.invocations",
    "failures": "agenthood.member.the-scribe.failures",
    "cost in USD": "agenthood.cost_usd_total",
}


def main():
    with tempfile.TemporaryDirectory() as root, ExitStack() as running:

        def start(*command, env=None):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = running.enter_context(subprocess.Popen(command, cwd=root, env=env, **quiet))
            running.callback(process.terminate)

        statsd, management, web = free_port(socket.SOCK_DGRAM), free_port(), free_port()
        write(root, "statsd.js", statsd_settings(statsd, management))
        start("statsd", "statsd.js")
        wait_for(lambda: read_statsd(management))

        targets = []
        for name, (runs, failures) in MACHINES.items():
            export = {"type": "statsd", "host": "127.0.0.1", "port": statsd, "flavor": "plain"}
            write(root, f"{name}/config.json", {"metricsExport": export, "budgets": {"daily": 0.1}})
            env, port = machine_environment(Path(root, name)), free_port()
            start(sys.executable, "-m", "agenthood", "metrics", "--port", str(port), env=env)
            targets.append(f"127.0.0.1:{port}")
            subprocess.run([sys.executable, "-c", AGENT, str(runs), str(failures)], env=env, check=True)

        job = {"job_name": "agenthood", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
        write(root, "prometheus.yml", {"scrape_configs": [job]})
        paths = (
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        )  # the defaults may be the system's
        start("prometheus", *paths, f"--web.listen-address=127.0.0.1:{web}")
        wait_for(lambda: ask_prometheus(web, "sum(up)") == len(MACHINES))

        summed = read_statsd(management)
        print(f"{'':26}{'Prometheus':>11}{'StatsD':>8}")
        for name, query in QUERIES.items():
            pushed = f"{summed[COUNTERS[name]]:.4g}" if name in COUNTERS else ""
            print(f"{name:26}{ask_prometheus(web, query):11.4g}{pushed:>8}".rstrip())


def machine_environment(home):
    """Your own telemetry settings must not send this made-up data anywhere."""
    ours = ("AGENTHOOD_", "AGENT_CONNECTOR_", "DD_", "OTEL_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**kept, "AGENTHOOD_HOME": str(home)}


def statsd_settings(port, management):
    addresses = {"address": "127.0.0.1", "port": port, "mgmt_address": "127.0.0.1", "mgmt_port": management}
    return {**addresses, "flushInterval": 3_600_000, "backends": ["./backends/console"]}


def read_statsd(port):
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile() as lines:
        connection.sendall(b"counters\n")
        text = "".join(iter(lines.readline, "END\n"))
    return {name: float(value) for name, value in re.findall(r"'(.+)': ([\d.e-]+)", text)}


def ask_prometheus(port, query):
    url = f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': query})}"
    with build_opener(ProxyHandler({})).open(url) as answer:
        results = json.load(answer)["data"]["result"]
    return float(results[0]["value"][1]) if results else None


def write(root, name, document):
    path = Path(root, name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document))


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(ready):
    for _ in range(1200):
        with suppress(OSError):
            if ready():
                return
        time.sleep(0.1)
    sys.exit("a server did not come up in two minutes")


if __name__ == "__main__":
    main()
