"""Real conversations, against a split that was made from their text with the models' own tokenizers."""

import json
import statistics
import tarfile
from collections import Counter

import pytest

from tests.support.sandbox import ROOT

SHARED = ROOT.parent / "shared" / "conversations"
pytestmark = [
    pytest.mark.extended,
    pytest.mark.shared,
    pytest.mark.skipif(not SHARED.is_dir(), reason="the conversations are not here"),
]
EXPLAIN_EACH = """
    import json
    from agenthood import config
    from agenthood.reports import explain_logs
    from agenthood.reports.stores import logs as usage_logs
    from agenthood.reports.explain import tools as usage_tools
    from agenthood.store.ledger.query import Query

    with usage_logs.open_logs(config.load(), Query()) as logs:
        sessions = {(origin.platform, origin.session) for origin in logs.origins.values()}
        found = {name: explain_logs.of_session(logs, host, name).document() for host, name in sessions}
        print(json.dumps([found, usage_tools.report(logs).totals["tools_cost_usd"]]))
"""


def test_the_split_agrees_with_the_reference(box, tmp_path):
    with tarfile.open(SHARED / "logs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    env = {"CLAUDE_CONFIG_DIR": tmp_path / "claude", "CODEX_HOME": tmp_path / "codex"}
    reports, by_tool = json.loads(box.python(EXPLAIN_EACH, env=env).stdout)

    ours, theirs, errors = Counter(), Counter(), []
    for path, reference in json.loads((SHARED / "reference.json").read_text()).items():
        report, tools = reports[path.removesuffix(".jsonl")[-36:]], Counter()
        assert sum(round(row["cost_usd"] * 1e9) for row in report["rows"]) == round(
            report["totals"]["cost_usd"] * 1e9
        )
        for row in report["rows"]:
            ours[f"({row['kind']})"] += row["cost_usd"]
            tools[row["name"].replace("(unknown)", "?")] += row["cost_usd"] * (row["kind"] == "tool")
        ours["cache losses"] += report["totals"]["cache_loss_usd"]
        theirs["cache losses"] += reference["cache_miss_cost"]
        for name, cost in reference["parts"].items():
            theirs[name if name.startswith("(") else "(tool)"] += cost
            if not name.startswith("(") and cost > reference["cost"] / 100:
                errors.append(abs(tools[name] / cost - 1))

    overall = {
        name: ours[name] / theirs[name] - 1 for name in ("(tool)", "(thinking)", "(start)", "cache losses")
    }
    median, ninetieth = statistics.median(errors), statistics.quantiles(errors, n=10)[-1]
    print(overall, f"{len(errors)} pairs of log and tool: median {median}, 90th percentile {ninetieth}")
    assert abs(overall.pop("(tool)")) < 0.03 and max(map(abs, overall.values())) < 0.1
    assert median < 0.03 and ninetieth < 0.1
    assert by_tool == pytest.approx(ours["(tool)"])
