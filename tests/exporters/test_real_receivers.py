"""Etsy statsd, Prometheus and rotel, each against the ledger."""

import json
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.request import urlopen

import pytest
import rotel

from tests.support import reference
from tests.support.receivers import free_port, wait_for, wait_for_port
from tests.support.sandbox import ROOT, program
from tests.support.statsd import etsy_statsd

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
RUNS = PROGRAMS / "paced_runs.py"
FILE = ROOT / "LICENSE"


def test_etsy_statsd_sums_to_the_ledger(box):
    port, counters = etsy_statsd(box)
    box.configure(metricsExport={"type": "statsd", "port": port, "flavor": "plain"})
    box.python(RUNS, 100, FILE)
    (row,) = box.report("status")["rows"]
    wait_for(lambda: counters()["agenthood.member.the-scribe.invocations"] >= 100)
    summed = counters()
    assert summed["agenthood.member.the-scribe.invocations"] == row["runs"] == 100
    assert summed["agenthood.member.the-scribe.failures"] == row["failed"] == 10
    assert summed["agenthood.tool.the-scribe.none.read.output.tokens"] == row["tools"][0]["output_tokens"]
    assert round(summed["agenthood.provider.openai.cost_usd_total"], 9) == row["cost_usd"] == 0.00275
    assert summed["statsd.bad_lines_seen"] == 0


def test_prometheus_scrapes_the_ledger(box):
    port, web = free_port(), free_port()
    box.configure(metricsExport={"type": "prometheus", "port": port})
    scrape = {
        "job_name": "agenthood",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{port}"]}],
    }
    (box.work / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    box.start(sys.executable, "-m", "agenthood", "metrics", stderr=subprocess.DEVNULL)
    box.start(
        program("prometheus"),
        "--config.file=prometheus.yml",
        f"--web.listen-address=127.0.0.1:{web}",
        "--storage.tsdb.path=data",
        stderr=subprocess.DEVNULL,
    )
    box.python(RUNS, 10, FILE)

    def query(expression):
        with urlopen(f"http://127.0.0.1:{web}/api/v1/query?query={expression}") as answer:
            return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]

    wait_for(lambda: query("agenthood_member_invocations_total") == [10])
    assert query("agenthood_member_success_rate") == [0.9]
    assert query("agenthood_tokens_total") == [80]
    assert query("sum(agenthood_tool_tokens_total)") == [
        box.report("status")["rows"][0]["tools"][0]["total_tokens"]
    ]


def test_promtool_objects_only_to_the_one_fixed_name(box):
    from agenthood_exporters import counters, prometheus, schema

    everything = counters.Counters()
    for metric in schema.METRICS:
        labels = ('a"\\ é',) * len(counters.FAMILIES[metric.family])
        everything.observe(metric.family, labels, 1500, metric.scale)
        everything.row(metric.family, labels).update(dict.fromkeys(metric.fields + metric.over, 1))
    text = prometheus.render(everything).decode()
    assert text.count("# TYPE") == len(schema.METRICS)
    checked = box.run(program("promtool"), "check", "metrics", input=text, code=3)
    assert [line.split()[0] for line in (checked.stdout + checked.stderr).splitlines() if line] == [
        "agenthood_member_duration_ms_avg"
    ]


def test_rotel_shows_the_tree_with_tiktokens_own_counts(box):
    port, log = free_port(), box.work / "rotel.log"
    agent = Path(rotel.__file__).with_name("rotel-agent")
    box.env["LD_LIBRARY_PATH"] = sysconfig.get_config_var("LIBDIR")  # it links against libpython
    if (probe := box.run(agent, "--help", code=None)).returncode:
        pytest.skip(f"rotel does not run here: {probe.stderr}")
    with log.open("w") as output:
        box.start(
            agent,
            "start",
            f"--otlp-http-endpoint=127.0.0.1:{port}",
            f"--otlp-grpc-endpoint=127.0.0.1:{free_port()}",
            "--exporter=blackhole",
            "--debug-log=traces",
            "--debug-log-verbosity=detailed",
            stdout=output,
            stderr=output,
        )
    wait_for_port(port)
    box.configure(otel={"endpoint": f"http://127.0.0.1:{port}"})
    box.python(RUNS, 1, FILE)
    wait_for(lambda: "agenthood.outcome" in log.read_text())
    blocks = re.split(r"Span #\d+", log.read_text())[1:]
    chat, tool, run = (dict(re.findall(r"(?m)^\s*(?:-> )?([\w. ]+?)\s*: (.*)$", block)) for block in blocks)
    assert [span["Name"] for span in (run, tool, chat)] == [
        "invoke_agent the-scribe",
        "execute_tool read",
        "chat gpt-4o",
    ]
    assert tool["Parent ID"] == chat["Parent ID"] == run["ID"]
    (call,) = box.steps("call", "tool_defs", "hook")
    assert call["output_tokens"] == reference.tokens(FILE.read_text())
    assert call["input_tokens"] == reference.tokens(json.dumps({"name": str(FILE)}, separators=(",", ":")))
    for side in ("input_tokens", "output_tokens"):
        assert re.findall(r"\d+", tool[f"agenthood.tool.{side}"]) == [str(call[side])]
