"""Dollars per tool. Nano-dollars per token: input 2000, read 200, write 2500, 1-hour 4000, output 10,000."""

import sys

import pytest

from agenthood.reports.periods import period
from tests.hosts.logs.made_up import (
    at,
    busy_months,
    opening,
    reply,
    result,
    rollout,
    token_count,
    use,
    write,
)
from tests.hosts.samples import PROGRAMS


def words(count):
    return " the" * count


def figures(report):
    keys = ("calls", "total_tokens", "carried_tokens")
    return {row["name"]: (*map(row.get, keys), round(row["cost_usd"] * 1e9)) for row in report.rows}


@pytest.fixture
def paper(user):
    """The example in docs/explain.md."""
    write(
        user.claude / "s1.jsonl",
        reply("t1", 0, 50, 0, 1000, content=[use("a", "Read")], timestamp=at(1)),
        result("a", words(1999), toolUseResult=words(1999)),
        reply("t2", 0, 2, 1000, 2100, timestamp=at(2)),
        reply("t2", 0, 50, 1000, 2100, content=[use("b", "mcp__db__query")], timestamp=at(2)),
        result("b", [{"type": "text", "text": words(499)}], error=True),
        reply("t3", 0, 50, 3100, 600, content=[{"type": "text", "text": words(50)}], timestamp=at(3)),
        {"type": "user", "sessionId": "s1", "message": {"content": words(50)}},
        reply("t4", 0, 50, 1000, 2800, timestamp=at(4)),
        {"type": "system", "subtype": "compact_boundary", "sessionId": "s1"},
        reply("t5", 0, 50, 1000, 300, timestamp=at(5)),
    )
    write(
        user.claude / "s1/subagents/agent-a.jsonl",
        reply("u1", 800, 20, content=[use("c", "Read")], isSidechain=True, timestamp=at(2)),
        result("c", words(299), isSidechain=True),
        reply("u2", 1150, 20, isSidechain=True, timestamp=at(3)),
    )
    read = 50 * 10_000 + 2100 * (2500 + 200 + 2500) + 20 * 10_000 + 350 * 2000
    query = 50 * 10_000 + 600 * (2500 + 2500)
    bill = 1950 * 2000 + 6100 * 200 + 6800 * 2500 + 290 * 10_000
    assert (read, query, bill) == (12_320_000, 3_500_000, 25_020_000)
    return {"Read": (2, 2450, 6650, read), "query": (1, 600, 1200, query), "(rest)": (0, 0, 0, 9_200_000)}


def test_a_conversation_worked_out_on_paper(user, paper):
    report = user.report("tool")
    assert figures(report) == paper
    assert report.totals["cost_usd"] == user.report().totals["cost_usd"] == 0.02502
    (server,), (session,) = report.extra["servers"], report.extra["sessions"]
    assert (server["name"], server["errors"], server["cost_usd"]) == ("db", 1, 0.0035)
    assert (session["tools_cost_usd"], session["rest_cost_usd"]) == (0.01582, 0.0092)
    assert report.notes == []


def test_a_resumed_copy_pays_only_for_carrying_on(user, paper):
    original = (user.claude / "s1.jsonl").read_text().splitlines(keepends=True)
    more = reply("t9", 0, 10, 3750, 0, sessionId="s2")
    write(user.claude / "s2.jsonl", "".join(original[:6]).replace('"s1"', '"s2"'), more)
    assert figures(user.report("tool", session="s1")) == paper
    assert figures(user.report("tool", session="s2")) == {
        "Read": (0, 0, 2100, 420_000),
        "query": (0, 0, 600, 120_000),
        "(rest)": (0, 0, 0, 310_000),
    }


def test_two_periods_add_up_to_the_whole(user, paper):
    cut = period(at(3), None, None)[0]
    before, after = (figures(user.report("tool", **part)) for part in ({"until": cut}, {"since": cut}))
    assert after["Read"][:3] == (0, 0, 4550)
    assert {name: tuple(map(int.__add__, before[name], after[name])) for name in paper} == paper


def test_new_lines_are_added_and_the_figures_outlive_the_logs(user, paper):
    user.report("tool")
    more = reply("t6", 1359, 9, content=[use("d", "Bash")]), result("d", "new")
    write(user.claude / "s1.jsonl", *more, mode="a")
    assert figures(user.report("tool"))["Bash"][0] == 1
    for path in user.claude.rglob("*.jsonl"):
        path.unlink()
    assert figures(user.report("tool"))["Read"] == paper["Read"]


def test_logs_deleted_before_they_were_counted_are_all_rest(user, paper):
    user.report()
    (user.claude / "s1.jsonl").unlink()
    report = user.report("tool")
    assert figures(report) == {"Read": (1, 350, 350, 900_000), "(rest)": (0, 0, 0, 24_120_000)}
    assert report.notes == ["(rest) has all of 5 requests whose conversation is not in the logs"]


def test_an_unpriced_models_tools_have_tokens_and_no_cost(user, paper):
    user.prices = {}
    rows = user.report("tool").rows
    assert [(row["carried_tokens"], row["cost_usd"]) for row in rows] == [
        (6650, None),
        (1200, None),
        (0, None),
    ]


def test_a_cleared_result_is_carried_no_further_and_an_image_takes_the_growth(user):
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 400_000}}
    write(
        user.claude / "s1.jsonl",
        reply("t1", 1000, 10, content=[use("a", "Shot")]),
        result("a", [image]),
        reply("t2", 3000, 10),
        {
            "type": "system",
            "subtype": "microcompact_boundary",
            "microcompactMetadata": {"compactedToolIds": ["a"]},
        },
        reply("t3", 1400, 10),
    )
    report = user.report("tool")
    assert figures(report)["Shot"][:3] == (1, 2000, 2010)


def item(kind, **payload):
    return rollout("response_item", type=kind, **payload)


def echo(call, text):
    invocation, done = {"server": "db", "tool": "query", "arguments": {}}, {"content": [{"text": text}]}
    return rollout(
        "event_msg", type="mcp_tool_call_end", call_id=call, invocation=invocation, result={"Ok": done}
    )


@pytest.mark.parametrize("position", [0, 1, 3], ids=["counts first", "counts between", "counts last"])
def test_codex_in_each_order_that_it_has_logged(user, position):
    def response(count, *items):
        return [*items[:position], count, *items[position:]]

    query = item("function_call", call_id="a", name="query", namespace="mcp__db__", arguments="{}")
    patch = item("custom_tool_call", call_id="b", name="apply_patch", input=words(10))
    answers = [{"type": "input_text", "text": words(90)}]
    write(
        user.codex / "a.jsonl",
        opening("a", model="gpt-5"),
        item("message", role="user"),
        *response(
            token_count(None, (1000, 0, 20)),
            *(query, echo("a", words(5000)), item("function_call_output", call_id="a", output=words(499))),
        ),
        *response(
            token_count(None, (1600, 1000, 20)),
            patch,
            item("custom_tool_call_output", call_id="b", output=answers),
        ),
        *response(token_count(None, (1800, 1600, 20)), item("message", role="assistant")),
        rollout("compacted"),
        item("message", role="user"),
        *response(token_count(None, (1100, 1000, 20)), item("message", role="assistant")),
    )
    user.prices["gpt-5"] = user.prices["nova"]
    report = user.report("tool")
    assert figures(report)["query"] == (1, 600, 1200, 20 * 10_000 + 600 * (2000 + 200))
    assert figures(report)["apply_patch"] == (1, 200, 200, 20 * 10_000 + 200 * 2000)
    assert (report.rows[0]["server"], report.rows[0]["confidence"]) == ("db", "tokenizer-calibrated")


def test_codex_mcp_calls_that_stand_alone_or_inside_a_script(user):
    write(
        user.codex / "a.jsonl",
        opening("a"),
        token_count(None, 1000),
        echo("alone", words(100)),
        item("custom_tool_call", call_id="s", name="exec", input=""),
        echo("inner", words(700)),
        item("custom_tool_call_output", call_id="s", output=words(10)),
        token_count(None, 1200),
    )
    found = figures(user.report("tool"))
    assert (found["query"][0], found["exec"][0], found["query"][2] + found["exec"][2]) == (2, 1, 200)
    assert found["query"][1] > 800 > found["query"][2] > 5 * found["exec"][2]


def test_a_replay_on_several_cores_and_in_batches_gives_the_same(box):
    busy_months(box.user / ".claude", 4)
    several, one = (
        box.run(sys.executable, PROGRAMS / "explain_on_cores.py", cores).stdout for cores in (3, 1)
    )
    assert several == one == box.cli("explain", "--json").stdout


def test_in_each_session_the_shares_and_the_rest_are_the_cost(user):
    busy_months(user.root / ".claude", 4)
    report = user.report("tool")
    bills = {row["name"]: round(row["cost_usd"] * 1e9) for row in user.report("session").rows}
    for row in report.extra["sessions"]:
        tools = sum(
            each[3]
            for name, each in figures(user.report("tool", session=row["name"])).items()
            if name != "(rest)"
        )
        assert 0 < tools < bills[row["name"]] == tools + round(row["rest_cost_usd"] * 1e9)
    assert sum(each[3] for each in figures(report).values()) == sum(bills.values())
