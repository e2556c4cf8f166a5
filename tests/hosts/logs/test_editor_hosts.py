"""Hosts that live in an editor: Cursor, Copilot in VS Code, Cline, Roo Code, Kilo and Zed."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from agenthood.errors import AgenthoodError
from tests.hosts.logs.made_up import START, at, write
from tests.support.sandbox import program

NOW = int(START.timestamp() * 1000)
EDITORS = (
    ".config/Code",
    "Library/Application Support/Code - Insiders",
    "AppData/Roaming/VSCodium",
    ".vscode-server/data",
)
HEADER = (
    "Date,Kind,Model,Input (w/ Cache Write),Input (w/o Cache Write),"
    "Cache Read,Output Tokens,Total Tokens,Cost\n"
)
ROWS = (
    f'"{at(9)}","Included","claude-4.5-sonnet-thinking","2000","10","1000000","300","1002310","Included"\n',
    f'"{at(5)}","Errored, No Charge","auto","","","","","",""\n',
    f'"{at(1)}","On-Demand","auto","0","40","0","2","42","0.01"\n',
)
EXPORT = HEADER + "".join(ROWS)
EXPORTED = (50, 1_000_000, 2000, 302)


def packed(text):
    return subprocess.run([program("zstd"), "-c"], input=text.encode(), capture_output=True).stdout


def database(path, script, *statements):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(script)
        for statement in statements:
            db.execute(*statement)
    write(path, mode="a")


def test_cursors_downloads_overlap_and_its_own_cost_outranks_the_list(user):
    write(user.root / ".agenthood/cursor/usage-events.csv", HEADER, *ROWS[1:])
    assert user.buckets() == (40, 0, 0, 2)
    write(user.root / ".agenthood/cursor/usage-events (1).csv", EXPORT)
    assert user.buckets() == EXPORTED
    costs = {row["name"]: row["cost_usd"] for row in user.report("model").rows}
    listed = (
        10 * 3 + 1_000_000 * 0.3 + 2000 * 3.75 + 300 * 15
    ) / 1e6  # a turn's sum reaches no long-context tier
    assert costs == {"claude-sonnet-4.5": pytest.approx(listed), "auto": 0.01}


def test_a_cursor_row_that_was_not_charged_costs_nothing(user):
    row = f'"{at(5)}","Errored, No Charge","claude-4.5-sonnet","0","1000","0","10","1010","0"\n'
    write(user.root / ".agenthood/cursor/usage-events.csv", HEADER, row)
    assert user.report().totals["cost_usd"] == 0


@pytest.mark.parametrize(
    "saved",
    [
        EXPORT.replace("\n", "\r\n").encode("utf-8-sig"),
        EXPORT.replace(",", "\t").encode("utf-16"),
        (
            "sep=;\nUsage\n\n" + EXPORT.replace(",", ";").replace("1000000", "1.000.000") + ";;\nTotal;;;9\n"
        ).encode(),
        EXPORT.replace('"1000000"', '"1,000,000"')
        .replace('"10"', "10.0")
        .replace("Output Tokens", "OUTPUT")
        .encode(),
        (HEADER + ROWS[0] + HEADER + ROWS[2]).encode(),
    ],
    ids=range(5),
)
def test_cursors_file_as_a_spreadsheet_saves_it(user, saved):
    user.root.mkdir()
    (user.root / "mine.csv").write_bytes(saved)
    user.env["AGENTHOOD_CURSOR_USAGE"] = str(user.root / "mine.csv")
    assert user.buckets() == EXPORTED
    assert not any(note.startswith(("cursor", "cannot")) for note in user.report().notes)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (EXPORT.replace(at(9), "02/04/2026 08:00"), "line 2: the date '02/04/2026 08:00' is not like"),
        (EXPORT.replace('"1000000"', "1E+06"), "line 2: '1E+06' is not a count"),
        ("Date,Model,Tokens\n", "it lacks the columns"),
        (EXPORT.replace('"42"', '"45"'), "3 tokens more"),
        (EXPORT[:-20], "skipped 1 unreadable record"),
    ],
    ids=range(5),
)
def test_what_is_wrong_with_cursors_file_is_named(user, text, note):
    write(user.root / ".agenthood/cursor/a.csv", text)
    assert any(note in each for each in user.report().notes)


def test_hosts_without_counts_are_named_and_not_estimated(user):
    assert not any("logs no token counts" in note for note in user.report().notes)
    for folder in (".cursor", ".local/share/crush"):
        (user.root / folder).mkdir(parents=True)
    report = user.report()
    assert report.rows == [] and sum("logs no token counts" in note for note in report.notes) == 2
    with pytest.raises(AgenthoodError, match="crush has no usage to report: it logs no token counts"):
        user.report(platform="crush")


def chat_turn(seconds, prompt, output, rounds=1):
    last = {
        "promptTokens": prompt,
        "outputTokens": 1,
        "resolvedModel": "nova",
        "toolCallRounds": [{"id": "a"}] * rounds,
    }
    return {"timestamp": NOW + seconds * 1000, "completionTokens": output, "result": {"metadata": last}}


def llm_request(seconds, span):
    counts = {
        "model": "nova",
        "inputTokens": 1000,
        "cachedTokens": 900,
        "outputTokens": 7,
        "userRequest": "MARKER",
    }
    return {"ts": NOW + seconds * 1000, "type": "llm_request", "spanId": span, "attrs": counts}


@pytest.mark.parametrize("editor", EDITORS)
def test_a_vscode_chat_is_replayed_and_its_debug_log_takes_over_a_turn(user, editor):
    storage = user.root / editor / "User/workspaceStorage/abc"
    write(storage / "workspace.json", {"folder": "file:///c%3A/w/my%20shop"})
    journal = write(
        storage / "chatSessions/s1.jsonl",
        {"kind": 0, "v": {"requests": [chat_turn(0, 100, 10)]}},
        {"kind": 2, "k": ["requests"], "v": [{"timestamp": NOW + 600_000, "message": {"text": "MARKER"}}]},
        {"kind": 2, "k": ["requests", 1, "response"], "v": [{"value": "MARKER"}]},
    )
    assert user.buckets() == (100, 0, 0, 10)
    write(
        journal,
        {"kind": 1, "k": ["requests", 1, "completionTokens"], "v": 5},
        {"kind": 1, "k": ["requests", 1, "result"], "v": chat_turn(0, 2000, 0, rounds=2)["result"]},
        {"kind": 1, "k": ["requests", 1, "completionTokens"], "v": 14},
        {"kind": 2, "k": ["requests"], "i": 1, "v": [chat_turn(1200, 30, 3)]},
        mode="a",
    )
    assert user.buckets() == (2130, 0, 0, 27)
    assert any("lower bound" in note for note in user.report().notes)
    debug = storage / "GitHub.copilot-chat/debug-logs/s1"
    write(debug / "main.jsonl", llm_request(601, "a"), llm_request(700, "b"))
    write(debug / "runSubagent-Explore-1.jsonl", llm_request(650, "c"))
    assert user.buckets() == (430, 2700, 0, 34)
    assert not any("lower bound" in note for note in user.report().notes)
    assert user.tokens("project") == {"my shop": 3164} and user.tokens("session") == {"s1": 3164}
    assert b"MARKER" not in b"".join(path.read_bytes() for path in (user.root / ".agenthood").glob("*.db*"))


def test_vscodes_credits_are_the_cost(user):
    user.prices = {}  # the user's own would outrank them
    storage, request = user.root / EDITORS[0] / "User/workspaceStorage/abc", llm_request(0, "a")
    request["attrs"]["copilotUsageNanoAiu"] = 2_500_000_000
    write(
        storage / "chatSessions/a.json",
        {"requests": [{**chat_turn(0, 100, 10, rounds=3), "copilotCredits": 40}]},
    )
    write(storage / "GitHub.copilot-chat/debug-logs/b/main.jsonl", request)
    assert {row["name"]: row["cost_usd"] for row in user.report("session").rows} == {"a": 0.4, "b": 0.025}


def test_an_older_vscode_chat_without_counts_is_named(user):
    chats = user.root / EDITORS[0] / "User/globalStorage/emptyWindowChatSessions"
    write(chats / "a.json", {"requests": [{"timestamp": NOW, "message": {"text": "Hello"}}]})
    write(chats / "b.json", {"requests": [chat_turn(1, 100, 10)]})
    assert user.buckets() == (100, 0, 0, 10)
    assert any("no usage in 1 of 2" in note for note in user.report().notes)


def task_row(seconds, tokens_in, read=0, say="api_req_started", **more):
    text = json.dumps({"request": "MARKER", "tokensIn": tokens_in, "tokensOut": 5, "cacheReads": read})
    return {"ts": NOW + seconds * 1000, "type": "say", "say": say, "text": text, **more}


def sent(seconds, model):
    details = f"<environment_details>\n<name>Code</name>\n<model>{model}</model>\n\n"
    blocks = ["</name>\n<model>MARKER</model>", details + "# Current Workspace Directory (/w/shop) Files\n"]
    return {
        "role": "user",
        "ts": NOW + seconds * 1000,
        "content": [{"type": "text", "text": each} for each in blocks],
    }


@pytest.mark.parametrize("editor", EDITORS)
@pytest.mark.parametrize(
    ("host", "extension"), [("roo-code", "rooveterinaryinc.roo-cline"), ("kilo", "kilocode.kilo-code")]
)
def test_a_forks_task_shows_by_its_figures_whether_the_cache_is_inside(user, editor, host, extension):
    tasks = user.root / editor / "User/globalStorage" / extension / "tasks"
    write(tasks / "new/ui_messages.json", [task_row(0, 1000, 900), task_row(10, 2000, 1900)])
    write(
        tasks / "new/api_conversation_history.json", [sent(1, "nova"), {"ts": NOW + 5000}, sent(11, "other")]
    )
    write(tasks / "old/ui_messages.json", [task_row(0, 50, 20), task_row(10, 3, 70)])
    write(tasks / "old/history_item.json", {"rootTaskId": "new", "workspace": "/w/shop"})
    assert user.buckets(platform=host) == (253, 2890, 0, 20)
    assert user.tokens("project") == {"shop": 3163} and user.tokens("session") == {"new": 3163}
    assert (user.tokens("model")["nova"], user.tokens("model")["other"]) == (1005, 2005)


@pytest.mark.parametrize("read_before", [False, True])
def test_requests_that_a_checkpoint_took_away_count_once(user, read_before):
    path = user.root / EDITORS[0] / "User/globalStorage/saoudrizwan.claude-dev/tasks/t/ui_messages.json"
    first = task_row(0, 1000, 900, modelInfo={"providerId": "anthropic", "modelId": "nova"})
    if read_before:
        write(path, [first, task_row(1, 20)])
        assert user.buckets() == (1020, 900, 0, 10)
    write(
        path,
        [first, task_row(2, 20, say="deleted_api_reqs"), task_row(3, 300), {"say": "text", "text": "Hi"}],
    )
    assert user.buckets(platform="cline") == (1320, 900, 0, 15)


def cline_message(name, provider="anthropic"):
    counts = {"inputTokens": 1000, "cacheReadTokens": 700, "cacheWriteTokens": 200, "outputTokens": 5}
    return {"id": name, "ts": NOW, "modelInfo": {"id": "nova", "provider": provider}, "metrics": counts}


def test_clines_sessions_count_subagents_and_neither_forks_nor_resumed_tasks_again(user):
    data = user.root / ".cline/data"
    write(data / "tasks/s/ui_messages.json", [task_row(0, 40)])
    write(data / "sessions/s/s.json", {"cwd": "/w/shop"})
    write(
        data / "sessions/s/s.messages.json",
        {"messages": [cline_message("old", "unknown"), cline_message("a")]},
    )
    write(data / "sessions/s/agent_1.messages.json", {"messages": [cline_message("b")]})
    write(data / "sessions/fork/fork.messages.json", {"messages": [cline_message("a")]})
    assert user.buckets() == (240, 1400, 400, 15)
    assert user.tokens("subagent")["agent_1"] == 1005 and user.tokens("project")["shop"] == 2010


@pytest.mark.extended
@pytest.mark.parametrize(
    "folder", [".local/share/zed", "Library/Application Support/Zed", "AppData/Local/Zed"]
)
def test_zeds_threads_grow_and_some_lack_their_sum(user, folder):
    path, insert = (
        user.root / folder / "threads/threads.db",
        "REPLACE INTO threads VALUES (?, ?, ?, ?, ?, '/w/shop\n/w/b')",
    )

    def thread(**fields):
        return json.dumps({"model": {"provider": "zed.dev", "model": "nova"}, **fields})

    def grown(read):
        whole = {"input_tokens": 10, "cache_read_input_tokens": read}
        return packed(thread(cumulative_token_usage=whole, request_token_usage={"a": {"input_tokens": 4}}))

    schema = "CREATE TABLE threads (id PRIMARY KEY, updated_at, data_type, data, parent_id, folder_paths)"
    database(path, schema, (insert, ["t", "2026-04-02T08:00:00.123456789+00:00", "zstd", grown(100), None]))
    assert user.buckets() == (10, 100, 0, 0)
    database(
        path,
        "",
        (insert, ["t", at(5), "zstd", grown(500), None]),
        (insert, ["child", at(6), "json", thread(request_token_usage=[{"output_tokens": 7}]), "t"]),
        (insert, ["damaged", at(7), "zstd", b"\x28\xb5\x2f\xfd!", None]),
    )
    assert user.buckets() == (10, 500, 0, 7)
    assert user.tokens("session") == {"t": 517} and user.tokens("project") == {"shop": 517}
    assert all(
        any(text in note for note in user.report().notes) for text in ("lower bound", "1 unreadable record")
    )
