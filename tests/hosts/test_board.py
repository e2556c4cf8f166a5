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


def test_runtime_and_static_have_their_own_totals_and_turns_are_left_out(box, filled):
    assert box.cli(*BOARD).stdout.splitlines() == [
        "SURFACE   NAME                   TOKENS IN  TOKENS OUT  TOTAL  KIND",
        "server    db/query                      30         300    330  runtime",
        "hook      PreToolUse (audit.sh)         40           4     44  runtime",
        "command   hi                             5           0      5  static",
        "subagent  critic                         3           0      3  static",
        "          TOTAL                         70         304    374  runtime",
        "          TOTAL                          8           0      8  static",
        "Confidence: runtime tokenizer-approx, static tokenizer-approx.",
        "Tool definitions, in neither total: 5,000 tokens.",
    ]
    assert str(box.root) not in box.cli(*BOARD, "--json").stdout


@pytest.mark.parametrize(
    ("options", "runtime", "static"),
    [
        (("--since", "1d"), 154, 8),
        (("--connector", "db"), 330, 0),
        (("--scope", "user"), 264, 3),
        (("--scope", "project"), 110, 5),
        (("--scope", "hook"), 44, 0),
    ],
)
def test_filters(box, filled, options, runtime, static):
    totals = box.report(*BOARD, *options)["totals"]
    assert (totals["runtime"]["total_tokens"], totals["static"]["total_tokens"]) == (runtime, static)


def test_an_empty_board_says_what_to_do(box):
    done = box.cli(*BOARD)
    assert done.stdout == "" and "agenthood install" in done.stderr


def test_the_board_says_when_wrappers_record_in_another_home(box):
    write(box.user, {".claude.json": pretty(mcpServers={"db": {"command": "x"}})})
    box.cli("install", "--yes")
    assert "some wrappers" not in box.cli(*BOARD).stderr
    (box.work / ".agenthood").mkdir()
    assert f"some wrappers record in {box.home}" in box.cli(*BOARD, env={"AGENTHOOD_HOME": None}).stderr
