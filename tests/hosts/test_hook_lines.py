"""A wrapped line, run by a real shell in a bare environment, does what the line did."""

import json
import shlex
import subprocess

import pytest
import tomlkit

from tests.hosts.samples import pretty, write
from tests.support.receivers import wait_for
from tests.support.sandbox import program

PAYLOAD = json.dumps({"hook_event_name": "PreToolUse", "tool_input": {"command": "rm -rf café"}})
LINES = [
    """grep -o '"command": "[^"]*"' | tr a-z A-Z && echo "it's $((1 + 2))" >&2""",
    '"$CLAUDE_PROJECT_DIR"/audit.sh "two words" \'$HOME\' ~ *.sh',
    """grep -q 'rm -rf' && { echo "refusé \\"$MISSING\\"" >&2; exit 2; } || exit 0 # why""",
    "NAME=`echo a`; export NAME\ncat <<END\n$NAME \\$NAME\nEND\necho 'a\\tb'; exit 7",
    "[[ a == a ]] && echo {1..3}",
    "no-such-program",
]
PASTED = ['$GEMINI_PROJECT_DIR/audit.sh "it\'s" | cat', "cd $CLAUDE_PROJECT_DIR && pwd && cat"]
FILES = {"claude-code": ".claude/settings.json", "gemini-cli": ".gemini/settings.json"}


def lines_in(path):
    text = path.read_text()
    settings = tomlkit.parse(text) if path.suffix == ".toml" else json.loads(text)
    return [str(hook["command"]) for hook in settings["hooks"]["PreToolUse"][0]["hooks"]]


@pytest.mark.parametrize(
    ("host", "shell"),
    [("claude-code", "sh"), ("claude-code", "bash"), ("codex", "bash"), ("gemini-cli", "bash")],
)
def test_a_wrapped_line_behaves_as_before(box, host, shell):
    project = box.root / """Zoë's "big" $project"""
    write(project, {"audit.sh": 'printf "[%s]" "$@"; cat', "json.py": "raise SystemExit(2)"})
    (project / "audit.sh").chmod(0o755)
    lines = LINES + PASTED if host == "gemini-cli" else LINES
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": line} for line in lines]}]}
    path = box.user / FILES.get(host, ".codex/config.toml")
    write(box.user, {path: tomlkit.dumps({"hooks": hooks}) if host == "codex" else pretty(hooks=hooks)})
    home = box.home = box.root / "a home's $place"
    box.cli("install", "--yes", env={"AGENTHOOD_HOME": home})

    def dispatch(line):
        if host == "gemini-cli":  # it pastes these in, quoted, before any shell sees the line
            for variable in ("$GEMINI_PROJECT_DIR", "$CLAUDE_PROJECT_DIR"):
                line = line.replace(variable, shlex.quote(str(project)))
        env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(box.root / "elsewhere"),
            "CLAUDE_PROJECT_DIR": str(project),
        }
        options = {"input": PAYLOAD.encode(), "capture_output": True, "cwd": project, "env": env}
        done = subprocess.run([program(shell), "-c", line], **options)
        return done.returncode, done.stdout, done.stderr.split(b": ")[-2:]  # less the shell's own name

    wrapped = lines_in(path)
    assert not set(wrapped) & set(lines)
    before = list(map(dispatch, lines))
    assert list(map(dispatch, wrapped)) == before
    assert {0, 2, 7, 127} <= {code for code, _, _ in before}
    wait_for(lambda: len(box.steps("call", "tool_defs", "hook")) == len(lines))
    assert {
        (row["name"], row["host"], row["install_scope"]) for row in box.steps("call", "tool_defs", "hook")
    } == {("PreToolUse", host, "user")}


def test_a_hook_keeps_the_name_that_it_was_given(box):
    hook = {"name": "lint changes", "type": "command", "command": "cat"}
    write(box.work, {FILES["gemini-cli"]: pretty(hooks={"PreToolUse": [{"hooks": [hook]}]})})
    box.cli("install", "--yes")
    box.run("bash", "-c", *lines_in(box.work / FILES["gemini-cli"]), input=PAYLOAD)
    assert [row["server"] for row in wait_for(lambda: box.steps("call", "tool_defs", "hook"))] == [
        "lint changes"
    ]


def test_a_hook_with_args_keeps_them_as_they_are(box):
    hook = {"type": "command", "command": "printf", "args": ["%s|", "$HOME", "a b"]}
    original = pretty(hooks={"PreToolUse": [{"hooks": [hook]}]})
    write(box.work, {".claude/settings.json": original})
    box.cli("install", "--yes")
    hook = json.loads((box.work / ".claude/settings.json").read_text())["hooks"]["PreToolUse"][0]["hooks"][0]
    assert box.run(hook["command"], *hook["args"], input=PAYLOAD).stdout == "$HOME|a b|"
    assert [row["server"] for row in wait_for(lambda: box.steps("call", "tool_defs", "hook"))] == ["printf"]
    assert len(" ".join([hook["command"], *hook["args"]])) < 110
    (box.home / "project-hook").unlink()
    assert box.run(hook["command"], *hook["args"], input=PAYLOAD).stdout == "$HOME|a b|"
    box.cli("uninstall", "--yes")
    assert (box.work / ".claude/settings.json").read_text() == original
