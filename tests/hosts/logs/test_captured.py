"""Real logs, whose totals were summed from the files."""

import shutil

import pytest

from tests.support.sandbox import ROOT

LOGS = ROOT.parent / "shared" / "logs"
pytestmark = [
    pytest.mark.extended,
    pytest.mark.shared,
    pytest.mark.skipif(not LOGS.is_dir(), reason="the captured logs are not beside the repository"),
]


@pytest.mark.parametrize(
    ("host", "variable", "folder", "totals"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "", (57, 293_447, 28_933, 3_306)),
        ("amp", "XDG_DATA_HOME", "amp", (5, 39_744, 7_226, 555)),
        ("codex", "CODEX_HOME", "", (52_456, 32_768, 0, 7_916)),
        ("gemini", "GEMINI_CLI_HOME", ".gemini", (81_433, 40_793, 0, 3_138)),
        ("copilot", "COPILOT_HOME", "", (35_071, 151_738, 0, 2_848)),
        ("pi", "PI_CODING_AGENT_DIR", "", (115, 4_582_146, 147_849, 19_372)),
    ],
)
def test_totals_from_the_hosts_own_variable(user, tmp_path, host, variable, folder, totals):
    shutil.copytree(LOGS / host, tmp_path / "elsewhere" / folder)
    user.env[variable] = str(tmp_path / "elsewhere")
    assert user.buckets() == totals
    assert [
        note for note in user.report().notes if "aide-gpt-5" not in note and "compactions" not in note
    ] == []


def test_claude_code_is_priced_as_ccusage_prices_it(user):
    user.env["CLAUDE_CONFIG_DIR"] = str(LOGS / "claude")
    assert user.report().totals["cost_usd"] == 0.24629385


def test_tool_calls_are_found(user):
    user.env.update(CLAUDE_CONFIG_DIR=str(LOGS / "claude"), CODEX_HOME=str(LOGS / "codex"))
    calls = {row["name"]: row["calls"] for row in user.report("tool").rows}
    claude = {"Glob": 2, "Read": 4, "Grep": 2, "TodoWrite": 2, "Edit": 2, "MultiEdit": 1}
    assert calls == {**claude, "shell": 6, "update_plan": 2, "(rest)": 0}
