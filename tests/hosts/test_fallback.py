"""A wrapped hook or server does what it did, whatever has become of agenthood."""

import json
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from agenthood.hosts.settings.wrappers import fallback
from tests.hosts.samples import contents, pretty, write
from tests.support.receivers import wait_for
from tests.support.sandbox import ROOT

LINE = """echo ran >> runs; grep -q 'rm -rf' && { echo "it's refused" >&2; exit 2; }"""
SERVER = {"command": "sh", "args": ["-c", 'cat; echo "$0 $1" >&2; exit 3', "a  b", "--"]}
HOOKS = {"PreToolUse": [{"hooks": [{"type": "command", "command": LINE}]}]}
PAYLOAD = '{"hook_event_name": "PreToolUse", "tool_input": "rm -rf"}\n'
AS_UNWRAPPED = [(2, "", "it's refused\n"), (3, PAYLOAD, "a  b --\n")]
BROKEN = {
    "absent": None,
    "its interpreter is gone": "#!/gone/python\n",
    "fails": "#!/bin/sh\ncat; echo Traceback >&2; exit 1\n",
    "exits 2": "#!/bin/sh\nexit 2\n",
    "empty": "",
    "another program of that name": "#!/bin/sh\necho usage\n",
    "crashes": "#!/bin/sh\nkill -SEGV $$\n",
}


@pytest.fixture
def project(box):
    write(
        box.work,
        {".mcp.json": pretty(mcpServers={"db": SERVER}), ".claude/settings.json": pretty(hooks=HOOKS)},
    )
    return contents(box.work)


def use(box, shell="sh"):
    """Run the hook and the server as a host would. The hook must have run once."""
    settings = json.loads((box.work / ".claude/settings.json").read_text())
    server = json.loads((box.work / ".mcp.json").read_text())["mcpServers"]["db"]
    hook = [shell, "-c", settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]]
    env = {"PATH": f"{box.root}/bin:/usr/bin:/bin", "AGENTHOOD_DEBUG": None, "CLAUDE_PROJECT_DIR": box.work}
    runs = [
        box.run(*each, input=PAYLOAD, env=env, code=None)
        for each in (hook, [server["command"], *server["args"]])
    ]
    assert (box.work / "runs").read_text() == "ran\n"
    (box.work / "runs").unlink()
    return [(done.returncode, done.stdout, done.stderr) for done in runs]


def put_on_path(box, text):
    if text is not None:
        write(box.root, {"bin/agenthood": text})
        (box.root / "bin/agenthood").chmod(0o755)


@pytest.mark.parametrize("state", BROKEN)
def test_a_teammate_without_a_working_agenthood_is_still_guarded(box, project, state):
    box.cli("install", "--portable", "--yes")
    put_on_path(box, BROKEN[state])
    assert use(box, "sh") == use(box, "bash") == AS_UNWRAPPED


def test_a_teammate_with_agenthood_is_measured(box, project):
    box.expect_faults()  # the server does not speak MCP
    box.cli("install", "--portable", "--yes")
    put_on_path(box, f'#!/bin/sh\nexec {sys.executable} -m agenthood "$@"\n')
    assert use(box) == AS_UNWRAPPED
    assert (
        wait_for(lambda: box.report("telemetry", "leaderboard", "--by", "surface")["rows"])[0]["calls"] == 1
    )


@pytest.mark.extended
def test_a_damaged_uninstalled_or_moved_copy_changes_nothing(box, project):
    box.expect_faults()
    venv = box.root / "venv"
    box.run(sys.executable, "-m", "venv", "--without-pip", venv)
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    shutil.copytree(ROOT / "agenthood", packages / "agenthood")
    (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if "site-packages" in path))
    (packages / "agenthood_exporters").symlink_to(ROOT / "exporters/agenthood_exporters")
    box.run(venv / "bin/python", "-m", "agenthood", "install", "--yes")
    folders = ("", "cli/fast_", "hosts/hooks/", "integrations/mcp/")
    for module in sorted(path for each in folders for path in packages.glob(f"agenthood/{each}*.py")):
        source = module.read_bytes()
        module.write_text("raise ImportError")
        hook, server = use(box)
        assert (hook, server[:2]) == (AS_UNWRAPPED[0], AS_UNWRAPPED[1][:2]), module
        module.write_bytes(source)
    (packages / "borrowed.pth").unlink()  # its dependencies
    assert use(box)[0] == AS_UNWRAPPED[0]
    (packages / "agenthood").rename(packages / "gone")
    assert use(box) == AS_UNWRAPPED
    venv.rename(box.root / "moved")
    assert use(box) == AS_UNWRAPPED


@pytest.mark.parametrize("python", [sys.executable, "/gone/python", "/bin/false"])
def test_the_fallback_for_windows(box, python):
    program = [python, "-E", "-P", "-m", "agenthood"]
    words = [*fallback(program, "hook", windows=True), *program, "hook", "--", "sh", "-c", LINE]
    done = box.run(*words, input=PAYLOAD, code=None)
    assert (done.returncode, done.stdout, done.stderr) == AS_UNWRAPPED[0]
    if python == sys.executable:
        wait_for(lambda: box.report("telemetry", "leaderboard", "--by", "surface")["rows"])


@pytest.mark.parametrize("program", [["agenthood"], ["/old/python", "-E", "-P", "-m", "agenthood"]])
def test_the_first_releases_wrappers_are_updated_or_removed(box, project, program):
    options = ["--host-app", "claude-code", "--install-scope", "project", "--"]
    words = [*program, "serve", "--name", "db", *options, SERVER["command"], *SERVER["args"]]
    head = shlex.join([*program, "hook", "--name", "echo", *options])
    line = f'{head} "${{BASH:-${{ZSH_NAME:-sh}}}}" -c {shlex.quote(LINE)}'
    old = {
        ".mcp.json": pretty(mcpServers={"db": {"command": words[0], "args": words[1:]}}),
        ".claude/settings.json": pretty(
            hooks={"PreToolUse": [{"hooks": [{"type": "command", "command": line}]}]}
        ),
    }
    box.cli("install", "--yes", *["--portable"] * (len(program) == 1))
    fresh = contents(box.work)
    for command, expected in (("install", fresh), ("uninstall", project)):
        box.cli("uninstall", "--yes")
        write(box.work, old)
        box.cli(command, "--yes")
        assert contents(box.work) == expected


def hook_line(box):
    settings = json.loads((box.work / ".claude/settings.json").read_text())
    return settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]


@pytest.mark.parametrize(
    ("options", "script"),
    [([], "~/.agenthood/project-hook"), (["--portable"], '"$CLAUDE_PROJECT_DIR"/.claude/agenthood-hook')],
)
def test_the_line_that_claude_code_quotes_to_the_model_is_short_and_has_no_path(box, options, script):
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "./guard.sh --strict"}]}]}
    write(box.work, {".claude/settings.json": pretty(hooks=hooks), "guard.sh": "exit 2"})
    box.cli("install", "--yes", *options)
    assert hook_line(box) == f"\"$({script} 2>&- || echo eval)\" './guard.sh --strict'"
    box.run("sh", "-c", hook_line(box), input=PAYLOAD, env={"CLAUDE_PROJECT_DIR": box.work}, code=None)
    (step,) = wait_for(lambda: box.steps("hook"))
    assert (step["server"], step["host"], step["install_scope"]) == ("guard.sh", "claude-code", "project")


@pytest.mark.parametrize("damage", [Path.unlink, lambda script: script.chmod(0o644)], ids=["gone", "mode"])
def test_a_hook_still_guards_without_its_script_and_install_puts_that_back(box, project, damage):
    box.expect_faults()
    box.cli("install", "--yes")
    damage(box.home / "project-hook")
    assert use(box, "sh") == use(box, "bash") == AS_UNWRAPPED
    assert "runs unmeasured" in " ".join(box.cli("doctor", code=1).stdout.split())
    assert "wrapped 1 hook" in box.cli("install", "--yes").stderr
    assert "2 wrappers installed" in box.cli("doctor", code=None).stdout


def test_a_committed_script_works_with_windows_line_ends(box, project):
    box.expect_faults()
    box.cli("install", "--portable", "--yes")
    script = box.work / ".claude/agenthood-hook"
    script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    assert use(box, "sh") == use(box, "bash") == AS_UNWRAPPED


def test_the_second_releases_long_line_is_measured_and_is_shortened_or_removed(box, project):
    box.expect_faults()
    shell = '"${BASH:-${ZSH_NAME:-sh}}"'
    check = (
        '{ [ "$("$0" -E -P -m agenthood --ready hook </dev/null)" = ready ]; } 2>/dev/null && '
        'exec "$0" "$@"; until [ "$1" = -- ]; do shift || exit; done; shift; exec "$@"'
    )
    options = f"--name echo --host-app claude-code --install-scope project --home {box.home}"
    line = f"{shell} -c '{check}' {sys.executable} -E -P -m agenthood hook {options} -- {shell} -c "
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": line + shlex.quote(LINE)}]}]}
    write(box.work, old := {".claude/settings.json": pretty(hooks=hooks)})
    assert use(box) == AS_UNWRAPPED
    assert [step["server"] for step in wait_for(lambda: box.steps("hook"))] == ["echo"]
    assert "1 wrapper installed" in box.cli("doctor", code=None).stdout
    box.cli("install", "--yes")
    assert hook_line(box).startswith('"$(~/.agenthood/project-hook ')
    write(box.work, old)
    box.cli("uninstall", "--yes")
    assert contents(box.work) == project
