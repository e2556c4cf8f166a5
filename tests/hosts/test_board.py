import pytest

from agenthood.records import Confidence, now_ms
from tests.hosts.samples import markdown, pretty, write
from tests.support import ledgers

BOARD = ("telemetry", "leaderboard", "--by", "surface")
WEEK = 7 * 86_400_000


def call(name, sent, received, age=0, **more):
    return ledgers.call(
        now_ms() - age, name, received, input_tokens=sent, confidence=Confidence.APPROX, **more
    )


@pytest.fixture
def filled(box):
    events = [
        call("query", 10, 100, server="db", install_scope="project"),
        call("query", 20, 200, WEEK, server="db", install_scope="user"),
        call("query", 0, 5000, server="db", scope="tool_defs"),
        call("PreToolUse", 40, 4, server="audit.sh", scope="hook", install_scope="user"),
        ledgers.model(now_ms(), scope="model_turn"),
    ]
    ledgers.store(box.home, events)
    write(box.work, {".cursor/commands/hi.md": markdown("one two three", description="four five")})
    write(box.user, {".cursor/agents/critic.md": markdown("one two", description="three")})


def test_tools_hooks_and_static_sizes_have_their_own_totals_and_turns_are_left_out(box, filled):
    assert box.cli(*BOARD).stdout.splitlines() == [
        "SURFACE   NAME                   TOKENS IN  TOKENS OUT  TOTAL  KIND     ACCURACY",
        "server    db/query                      30         300    330  runtime  approximate",
        "hook      PreToolUse (audit.sh)         40           4     44  runtime  approximate",
        "command   hi                             5           0      5  static   approximate",
        "subagent  critic                         3           0      3  static   approximate",
        "server    TOTAL                         30         300    330  runtime  approximate",
        "hook      TOTAL                         40           4     44  runtime  approximate",
        "          TOTAL                          8           0      8  static   approximate",
        "Tool definitions, in no total: 5,000 tokens.",
    ]
    assert str(box.root) not in box.cli(*BOARD, "--json").stdout


@pytest.mark.parametrize(
    ("options", "tools", "hooks", "static"),
    [
        (("--since", "1d"), 110, 44, 8),
        (("--connector", "db"), 330, 0, 0),
        (("--scope", "user"), 220, 44, 3),
        (("--scope", "project"), 110, 0, 5),
        (("--scope", "hook"), 0, 44, 0),
    ],
)
def test_filters(box, filled, options, tools, hooks, static):
    totals = box.report(*BOARD, *options)["totals"]
    assert [totals[key]["total_tokens"] for key in ("runtime", "hooks", "static")] == [tools, hooks, static]


def test_an_empty_board_says_what_to_do(box):
    done = box.cli(*BOARD)
    assert done.stdout == "" and "agenthood install" in done.stderr


def test_the_board_says_when_wrappers_record_in_another_home(box):
    write(box.user, {".claude.json": pretty(mcpServers={"db": {"command": "x"}})})
    box.cli("install", "--yes")
    assert "some wrappers" not in box.cli(*BOARD).stderr
    (box.work / ".agenthood").mkdir()
    assert f"some wrappers record in {box.home}" in box.cli(*BOARD, env={"AGENTHOOD_HOME": None}).stderr
