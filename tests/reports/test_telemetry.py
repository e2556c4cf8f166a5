"""`agenthood telemetry`"""

import csv
import io
import json
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenthood.config import Config
from agenthood.records import Confidence, Step, now_ms
from agenthood.reports.stores.opening import Stores
from agenthood.reports.telemetry.report import select, telemetry
from agenthood.store.query import Query
from tests.integrations.mcp.wire import pick
from tests.support.ledgers import HOUR, store

SIZES = {"input_bytes": 4, "output_bytes": 40, "input_tokens": 1, "output_tokens": 10}


def row(name, server="git", age=0, **fields):
    view = "" if fields.get("scope") == "hook" else "server"
    return Step(
        now_ms() - age,
        name=name,
        server=server,
        seen_by=view,
        **{"scope": "call", **SIZES, "confidence": Confidence.EXACT, **fields},
    )


def record(home, *events):
    store(home, events)


@pytest.fixture
def filled(box):
    where = {
        "session": "s1",
        "project": "shop",
        "member": "bot",
        "consumer": "ci",
        "consumer_source": "query",
    }
    record(
        box.home,
        *(row("log", duration_us=1000 * n, launch="uvx", **where) for n in range(1, 21)),
        row("log", outcome="failed", confidence=Confidence.APPROX, age=72 * HOUR, launch="uvx", **where),
        row("log", scope="tool_defs", input_tokens=0, output_tokens=70, age=5 * HOUR, launch="uvx", **where),
        row(
            "blame", scope="tool_defs", input_tokens=0, output_tokens=30, age=5 * HOUR, launch="uvx", **where
        ),
        row("log", "cloud", output_tokens=5000, install_scope="user", launch="npx"),
        row("decorated", ""),
        row("PreToolUse", "audit", scope="hook", output_tokens=999),
    )
    return box


def test_scopes_are_never_summed(filled):
    found = filled.report("telemetry", "leaderboard")
    fields = ("name", "calls", "errors", "total_tokens", "definition_tokens", "confidence")
    assert [tuple(each[field] for field in fields) for each in found["rows"]] == [
        ("cloud", 1, 0, 5001, 0, "tokenizer-exact"),
        ("git", 21, 1, 231, 100, "tokenizer-approx"),
        ("(none)", 1, 0, 11, 0, "tokenizer-exact"),
    ]
    assert (found["rows"][1]["p50_ms"], found["rows"][1]["p95_ms"], found["totals"]["calls"]) == (10, 19, 23)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("report", [("blame", 0), ("decorated", 1), ("log", 1), ("log", 21)]),
        ("report --by session", [("(none)", 2), ("s1", 21)]),
        ("report --by project --since 1d", [("(none)", 2), ("shop", 20)]),
        ("report --by member --connector git", [("bot", 21)]),
        ("report --by consumer --scope uvx", [("ci", 21)]),
        ("leaderboard --by tool --scope user", [("log", 1)]),
        ("leaderboard --scope unknown", [("(none)", 1)]),
        ("leaderboard --scope hook", [("audit", 1)]),
    ],
)
def test_groups_and_filters(filled, arguments, expected):
    assert pick(filled.report("telemetry", *arguments.split())["rows"], "name", "calls") == expected


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("report --connector gti", 0, "there are (none), audit, cloud, git"),
        ("report --scope global", 1, "use one of user, project"),
        ("export --since recently", 1, "such as 7d"),
        ("export --out missing/calls.csv", 1, "cannot write missing/calls.csv"),
        ("coverage --min 95", 1, "from 0 to 1"),
        ("coverage --min nan", 1, "from 0 to 1"),
    ],
)
def test_bad_options_are_explained(filled, arguments, code, words):
    done = filled.cli("telemetry", *arguments.split(), code=code)
    assert (done.stdout, words in done.stderr) == ("", True)


def test_the_gate_judges_each_tool_and_lists_those_never_called(filled):
    record(filled.home, row("log", output_tokens=None))  # 20 of 21
    gate = filled.report("telemetry", "coverage")
    assert pick(gate["rows"], "server", "name", "status") == [
        ("", "decorated", "ok"),
        ("cloud", "log", "ok"),
        ("git", "blame", "never called"),
        ("git", "log", "ok"),
    ]
    failed = filled.cli("telemetry", "coverage", "--min", "0.955", code=1)  # the aggregate is 22 of 23
    assert "under minimum" in failed.stdout
    assert "1 tool has under 95.5%" in failed.stderr


def test_no_data_does_not_pass(box):
    assert "no calls to judge" in box.cli("telemetry", "coverage", "--min", "0", code=1).stderr
    record(box.home, row("old", age=2 * HOUR))
    assert box.report("telemetry", "coverage", code=1)["totals"]["passed"] is False
    box.cli("telemetry", "coverage", "--since", "3h")


def test_exports_hold_every_row(filled):
    exported = json.loads(filled.cli("telemetry", "export").stdout)
    filled.cli("telemetry", "export", "--out", "all.CSV")
    table = list(csv.DictReader(io.StringIO((filled.work / "all.CSV").read_text())))
    assert len(exported) == 26
    assert table == [
        {key: "" if value in (None, {}) else str(value) for key, value in r.items()} for r in exported
    ]
    assert (
        len(filled.report("telemetry", "export", "--scope", "call", "--connector", "git", "--since", "1d"))
        == 20
    )
    assert filled.report("telemetry", "export", "--connector", "nobody") == []


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(box):
    names = [
        "=1+1",
        "+1",
        "-1",
        "@SUM(A1)",
        " =1",
        "a;=1",
        'a,"b"',
        "[red]x[/red]",
        "\x1b[2J",
        "長い名前" * 10,
    ]
    record(box.home, *(row(name, "s" * 100, consumer=name) for name in names))
    table = csv.DictReader(io.StringIO(box.cli("telemetry", "export", "--format", "csv").stdout))
    assert [each["consumer"] for each in table][:7] == [
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "' =1",
        "a;'=1",
        'a,"b"',
    ]
    for command in ("report", "coverage"):
        shown = box.cli("telemetry", command).stdout
        assert "[red]x[/red]" in shown
        assert "\x1b" not in shown
        assert len(shown.splitlines()) == len(names) + 2


@given(
    st.lists(st.integers(0, 200), max_size=30), st.integers(0, 200), st.sampled_from([60_000, 7 * HOUR + 1])
)
def test_a_report_counts_exactly_the_calls_since_any_moment(times, since, step):
    with tempfile.TemporaryDirectory() as home:
        record(home, *(Step(1 + ts * step, "call", "t") for ts in times))
        with Stores(Config(home)) as stores:
            report = telemetry(stores.ledger, select(Query(1 + since * step)), ["server"])
    assert report.totals["calls"] == sum(ts >= since for ts in times)


@pytest.mark.parametrize("command", ["report", "coverage", "export"])
def test_a_label_of_tool_calls_alone_is_a_key_and_a_misspelt_one_is_refused(box, command):
    store(box.home, [row("log", labels={"tenant": "acme"})])
    assert "log" in box.cli("telemetry", command, "--where", "tenant=acme").stdout
    for key in ("tennant", "day"):
        assert f"{key!r}" in box.cli("telemetry", command, "--where", f"{key}=1", code=1).stderr


def test_a_unit_of_time_is_no_filter_in_an_empty_home_either(box):
    assert "--since" in box.cli("telemetry", "report", "--where", "day=1", code=1).stderr
