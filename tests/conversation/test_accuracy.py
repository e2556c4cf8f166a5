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


def test_the_split_agrees_with_the_reference(box, tmp_path):
    with tarfile.open(SHARED / "logs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    env = {"CLAUDE_CONFIG_DIR": tmp_path / "claude", "CODEX_HOME": tmp_path / "codex"}
    tools = box.report("usage", "report", "--by", "tool", env=env)
    by_tool = tools["totals"]["tools_cost_usd"]
    reports = {each["name"]: box.report("explain", each["name"], env=env) for each in tools["sessions"]}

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
