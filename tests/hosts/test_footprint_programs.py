"""`footprint` for authors of servers and plugins: tool definitions, instruction files and honest gates."""

import json
import os
import signal
import sys

import pytest

from agenthood import count_tokens
from tests.hosts.programs.paged_server import TOOL
from tests.hosts.samples import PROGRAMS, SAVED_AS, markdown, pretty, write
from tests.support.receivers import wait_for
from tests.support.sandbox import TOOLS, program

SERVER = PROGRAMS / "paged_server.py"
STUBBORN = "trap '' TERM; sleep 600 & echo $$ $! > started; mv started pids;"


def tokens(value):
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return count_tokens(text).tokens


def always(report):
    return {row["name"]: row["always_loaded_tokens"] for row in report["rows"]}


def none_is_left(box):
    def runs(pid):
        return box.run("ps", "-o", "stat=", "-p", pid, code=None).stdout.strip()[:1] not in ("", "Z")

    wait_for(lambda: not any(map(runs, (box.work / "pids").read_text().split())))


@pytest.mark.parametrize("revision", ["handshake", "stateless"])
def test_each_definition_on_every_page_has_its_size_and_the_gate_holds(box, revision):
    server = ["--mcp", "--", sys.executable, SERVER, revision]
    report = json.loads(box.cli("footprint", "--json", *server).stdout)
    sizes = {"find": tokens(TOOL), "last": tokens({"name": "last"}), "(instructions)": tokens("Be brief")}
    assert always(report) == sizes and {row["server"] for row in report["rows"]} == {"rules"}
    for option in ("--max-tokens", "--max-always-loaded"):
        box.cli("footprint", option, sum(sizes.values()), *server)
        assert (
            "over the limit" in box.cli("footprint", option, sum(sizes.values()) - 1, *server, code=1).stderr
        )
    assert not box.home.exists()


@pytest.mark.extended
def test_real_servers_have_the_size_that_the_proxy_records(box):
    box.run("git", "init", "-q")
    git = [program(TOOLS / "mcp-git/bin/mcp-server-git"), "-r", box.work]
    assert "git_status" in always(json.loads(box.cli("footprint", "--json", "--mcp", "--", *git).stdout))
    proxy = [
        "env",
        "-u",
        "AGENTHOOD_TELEMETRY",
        sys.executable,
        "-m",
        "agenthood",
        "serve",
        "--name",
        "all",
        "--",
    ]
    done = box.cli("footprint", "--json", "--mcp", "--", *proxy, program("mcp-server-everything"), "stdio")
    total = json.loads(done.stdout)["totals"]["total_tokens"]
    board = ("telemetry", "leaderboard", "--by", "surface")
    wait_for(lambda: box.report(*board)["totals"]["definition_tokens"] == total > 1000)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("wait", "did not answer initialize within 2 s"),
        ("while echo noise; do sleep 0.1; done", "did not answer initialize"),
        (
            "echo 'No API key' >&2; exit 3",
            "before it answered initialize (exit code 3); its stderr ends: No API key",
        ),
        ("kill -KILL $$", "(signal 9)"),
        ("""echo '{"id": 1, "result": {}}\n{"id": 2, "result": {"tools": 1}}'; wait""", "no list of tools"),
        (
            """echo '{"id": 1, "result": {}}\n{"id": 2, "error": {"message": "Busy"}}'; wait""",
            "tools/list: Busy",
        ),
    ],
    ids=range(6),
)
def test_a_server_that_hangs_or_crashes_gets_an_error_and_leaves_no_process(box, script, message):
    seconds = 2 if "did not" in message else 60
    done = box.cli("footprint", "--timeout", seconds, "--mcp", "--", "sh", "-c", STUBBORN + script, code=1)
    assert message in done.stderr and "Traceback" not in done.stderr
    none_is_left(box)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_the_command_stops_the_server(box, number):
    command = [
        sys.executable,
        "-m",
        "agenthood",
        "footprint",
        "--mcp",
        "--",
        "sh",
        "-c",
        f"read a; {STUBBORN} wait",
    ]
    process = box.start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for((box.work / "pids").exists)
    os.kill(process.pid, number)
    assert process.wait(60) != 0
    none_is_left(box)


def test_a_missing_command_is_named(box):
    assert "'no-such' cannot be started" in box.cli("footprint", "--mcp", "--", "no-such", code=1).stderr
    assert "needs the server's command" in box.cli("footprint", "--mcp", code=1).stderr


def test_a_plugins_server_and_hook_fail_the_gate_until_they_are_run_or_accepted(box):
    reply = json.dumps({"hookSpecificOutput": {"additionalContext": "word " * 200}})
    hooks = {
        "SessionStart": 'touch ran; cat "${CLAUDE_PLUGIN_ROOT}/reply.json"',
        "PostToolUse": "touch never",
    }
    server = {
        "command": sys.executable,
        "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"],
    }
    files = {
        ".claude-plugin/plugin.json": pretty(name="kit"),
        ".mcp.json": pretty(mcpServers={"rules": server}),
        "hooks/hooks.json": pretty(
            hooks={event: [{"hooks": [{"command": line}]}] for event, line in hooks.items()}
        ),
        "reply.json": reply,
        "server.py": SERVER.read_bytes(),
        "CLAUDE.md": "For those who work on the plugin",
    }
    write(box.root / "kit", files)
    gate = ("footprint", box.root / "kit", "--model", "gpt-5", "--max-always-loaded")
    said = box.cli(*gate, 100, code=1).stderr
    assert "not counted: server rules of kit" in said and "not counted: hook SessionStart" in said
    box.cli(*gate, 100, "--without", "server", "--without", "SessionStart")
    assert not list(box.work.iterdir())

    report = box.report(*gate, 1000, "--run")
    assert always(report)["SessionStart (touch)"] == tokens("word " * 200)
    assert always(report).keys() == {"SessionStart (touch)", "find", "last", "(instructions)"}
    assert report["plugins"] == [{"name": "kit", **report["totals"]}]
    assert "over the limit" in box.cli(*gate, 100, "--run", code=1).stderr
    assert "cannot be checked" in box.cli(*gate, 1000, "--run", "--max-tokens", 1000, code=1).stderr
    assert [path.name for path in box.work.iterdir()] == ["ran"]


@pytest.mark.parametrize("form", ["clean", "bom and crlf"])
def test_instruction_files_count_with_what_they_import(box, form):
    loaded = {
        "CLAUDE.md": "See @docs/style.md and `@docs/quoted.md`, and ask me@docs/quoted.md\n"
        + "word " * 300
        + "end",
        "docs/style.md": "Be plain. @../CLAUDE.md",
        ".claude/rules/api/errors.md": "Raise early",
        "AGENTS.override.md": "Ours",
        "AGENTS.md": "For Cursor only @docs/quoted.md",
    }
    rules = {
        ".claude/rules/sql.md": markdown("No joins", paths='["*.sql"]'),
        ".cursor/rules/on.mdc": markdown("Always", alwaysApply="true"),
        ".cursor/rules/asked.mdc": markdown("When asked", description="Tests", alwaysApply="false"),
        "docs/quoted.md": "Not imported",
    }
    write(box.work, {name: SAVED_AS[form](text) for name, text in (loaded | rules).items()})
    expected = {os.path.basename(name): tokens(text) for name, text in loaded.items()}
    expected |= {"sql.md": 0, "on.mdc": 1, "asked.mdc": 1}
    for where in ([], ["."]):
        assert always(box.report("footprint", *where, "--model", "gpt-5")) == expected
    assert always(box.report("footprint", "--host", "codex")) == {"AGENTS.override.md": tokens("Ours")}
    assert "over the limit" in box.cli("footprint", ".", "--max-always-loaded", 100, code=1).stderr


def test_a_skills_body_is_apart_from_its_resources_and_plugins_have_totals(box):
    for name, words in (("big", 50), ("small", 5)):
        skill = markdown("one two three", name="a", description="b")
        files = {"skills/a/SKILL.md": skill, "skills/a/notes.md": "word " * words, "commands/c.md": "Hi"}
        write(box.work / "plugins" / name, {**files, ".claude-plugin/plugin.json": pretty(name=name)})
    report = box.report("footprint", ".", "--model", "gpt-5")
    keys = ("name", "always_loaded_tokens", "body_tokens", "resource_tokens", "total_tokens")
    assert [[row[key] for key in keys] for row in report["plugins"]] == [
        ["big", 2, 4, 50, 56],
        ["small", 2, 4, 5, 11],
    ]
    cut = box.report("footprint", ".", "--model", "gpt-5", "--sort", "name", "--limit", 1)
    assert ([row["name"] for row in cut["rows"]], cut["totals"]) == (["a"], report["totals"])
    table = box.cli("footprint", ".", "--model", "gpt-5").stdout.partition("PLUGIN")[2]
    assert table.splitlines()[1].split() == ["big", "2", "4", "50", "56", "exact"]
