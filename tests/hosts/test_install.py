import json
import os
import subprocess
import sys
import tomllib

import pytest

from agenthood.hosts.settings import install
from tests.hosts.samples import HOOKS, PROGRAMS, SAVED_AS, SERVERS, SETTINGS, contents, pretty, write

PROGRAM = [sys.executable, "-E", "-P", "-m", "agenthood"]


def wrappers(box, **options):
    found, problems = json.loads(box.run(sys.executable, PROGRAMS / "list_wrappers.py", **options).stdout)
    assert problems == []
    return [install.Installed(*each) for each in found]


def servers(box):
    return json.loads((box.work / ".mcp.json").read_text())["mcpServers"]


def hook(command, **more):
    return {"Stop": [{"hooks": [{"type": "command", "command": command, **more}]}]}


@pytest.fixture
def everything(box):
    write(box.root, {name: text for name, (_, _, text) in SETTINGS.items()})
    return contents(box.root)


@pytest.fixture
def mcp_json(box):
    write(box.work, {".mcp.json": pretty(mcpServers=SERVERS)})
    return box.work / ".mcp.json"


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_host_is_wrapped_once_and_restored_however_its_files_are_saved(box, everything, form):
    box.cli("install", "--yes")
    clean = contents(box.root)
    write(box.root, {name: SAVED_AS[form](text.decode()) for name, text in everything.items()})
    before = contents(box.root)

    box.cli("install", "--yes")
    wrapped = contents(box.root)
    assert wrapped == {name: SAVED_AS[form](text.decode()).encode() for name, text in clean.items()}
    found = [(os.path.relpath(each.file, box.root), each.host, each.scope) for each in wrappers(box)]
    assert sorted(found) == sorted(
        (name, host, "user" if name.startswith("user") else "project")
        for name, (host, count, _) in SETTINGS.items()
        for _ in range(count)
    )
    assert "already wrapped" in box.cli("install", "--yes").stderr
    assert contents(box.root) == wrapped

    box.cli("uninstall", "--yes")
    assert contents(box.root) == before


def test_a_users_wrapper_names_the_program_and_the_home_in_full(box, everything):
    done = box.cli("install", "--host", "codex", "--scope", "user", "--yes", env={"AGENTHOOD_HOME": None})
    server = tomllib.loads((box.user / ".codex/config.toml").read_text())["mcp_servers"]["db"]
    options = ["--name", "db", "--host-app", "codex", "--install-scope", "user", "--home", str(box.home)]
    wrapped = ["uvx", "db-mcp", "--schéma"]
    assert [server["command"], server["args"][0]] == ["/bin/sh", "-c"]
    assert server["args"][2:] == [*PROGRAM, "serve", *options, "--", *wrapped]
    assert server["env"] == {"DB_PASSWORD": "hunter2-env"}
    changed = {name for name, text in contents(box.root).items() if text != everything[name]}
    assert changed == {"user/.codex/config.toml", "user/.codex/hooks.json"}
    assert "/hooks" in done.stderr


def test_a_projects_wrapper_gets_the_projects_home_once_it_has_one(box, mcp_json):
    unset = {"AGENTHOOD_HOME": None}
    box.cli("install", "--yes", env=unset)
    assert "--home" not in servers(box)["db"]["args"]
    box.cli("init", env=unset)
    box.cli("install", "--yes", env=unset)
    assert {each.home for each in wrappers(box)} == {str(box.work / ".agenthood")}


def test_portable_wrappers_hold_no_path_and_a_teammates_install_keeps_them(box, mcp_json):
    box.cli("install", "--portable", "--yes")
    portable = mcp_json.read_text()
    assert servers(box)["db"]["args"][2] == "agenthood"
    assert str(box.root) not in portable
    box.cli("install", "--yes")
    assert mcp_json.read_text() == portable
    box.cli("uninstall", "--yes")
    assert servers(box) == SERVERS


def test_the_hosts_own_variables_move_their_files(box):
    variables = {
        "CLAUDE_CONFIG_DIR": {
            ".claude.json": "user/.claude.json",
            "settings.json": "user/.claude/settings.json",
        },
        "CODEX_HOME": {"config.toml": "user/.codex/config.toml"},
        "GEMINI_CLI_HOME": {".gemini/settings.json": "user/.gemini/settings.json"},
        "XDG_CONFIG_HOME": {"Code/User/mcp.json": "user/.config/Code/User/mcp.json"},
    }
    env = {variable: box.root / f"[{variable}]" for variable in variables}
    for variable, files in variables.items():
        write(env[variable], {name: SETTINGS[usual][2] for name, usual in files.items()})
        write(box.root, {usual: SETTINGS[usual][2] for usual in files.values()})
    before = contents(box.root)
    box.cli("install", "--yes", env=env)
    changed = {name for name, text in contents(box.root).items() if text != before[name]}
    assert changed == {name for name in before if name.startswith("[")}


def test_the_project_is_found_from_a_subfolder_and_the_home_folder_is_none(box, everything):
    write(box.work, {".git/HEAD": "", "src/deep/a.py": ""})
    assert "nothing to change" in box.cli("install", "--scope", "project", "--yes", cwd=box.user).stderr
    box.cli("install", "--scope", "project", "--yes", cwd=box.work / "src/deep")
    assert {each.scope for each in wrappers(box)} == {"project"}
    box.cli("uninstall", "--project", box.work, "--yes", cwd=box.user)
    assert wrappers(box) == []


def test_a_dry_run_shows_the_change_but_no_secret_and_writes_nothing(box, everything):
    line = (
        "API_TOKEN=hunter2-a curl -H 'Authorization: Bearer hunter2-b' -u hunter2-in-env "
        "https://me:hunter2-c@chat.test https://chat.test/services/hunter2-d --api-key hunter2-e-0123456789"
    )
    secretive = {"pg": {"command": "pg-mcp", "args": ["hunter2-argument"], "env": {"A": "hunter2-in-env"}}}
    write(box.work, {".gemini/settings.json": json.dumps({"mcpServers": secretive, "hooks": hook(line)})})
    before = contents(box.root)
    done = box.cli("install", "--dry-run", "--yes")
    assert contents(box.root) == before
    assert "  server db\n  - uvx ...\n  + " in done.stdout
    assert "serve --name db --host-app cursor --install-scope user" in done.stdout
    assert "  - ./format.sh\n" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize(("answer", "agreed"), [("y\n", True), ("n\n", False), ("\n", False), ("", False)])
def test_only_a_yes_writes(box, mcp_json, answer, agreed):
    done = box.cli("install", input=answer, code=0 if agreed else 1)
    assert "server db" in done.stdout
    assert (servers(box) != SERVERS) == agreed


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".cursor/mcp.json", '{"mcpServers": {\n// a\n"db": {"command": "hunter2"', "line 3"),
        (".gemini/settings.json", '{"mcpServers": {"db": {"command": "x"},}}', "not valid JSON"),
        (".cursor/mcp.json", "[]", "object"),
        (".cursor/mcp.json", "[" * 100_000, "not valid JSON"),
        (".cursor/mcp.json", pretty(mcpServers=SERVERS).encode("utf-16"), "save the file as UTF-8"),
        (".codex/config.toml", '[mcp_servers.db]\ncommand = "hunter2', "not valid TOML"),
        (".codex/config.toml", '[mcp_servers.db]\ncommand = "a"\ncommand = "b"\n', "not valid TOML"),
    ],
    ids=range(7),
)
def test_a_file_that_does_not_parse_is_refused_and_the_others_go_ahead(box, mcp_json, name, content, cause):
    write(box.work, {name: content})
    before = (box.work / name).read_bytes()
    for command, restored in (("install", False), ("uninstall", True)):
        said = box.cli(command, "--yes", code=1).stderr
        assert f"{name} was not changed" in said and cause in said
        assert "Traceback" not in said and "hunter2" not in said
        assert (box.work / name).read_bytes() == before
        assert (servers(box) == SERVERS) == restored


def test_files_with_nothing_to_wrap_are_no_error(box):
    odd = {"mcpServers": {"a": None, "b": 3}, "hooks": {"enabled": True, "Stop": [None, {"hooks": 1}]}}
    write(box.work, {".mcp.json": "", ".gemini/settings.json": json.dumps(odd), ".codex/config.toml": "# a"})
    assert "nothing to change" in box.cli("install").stderr
    assert "nothing to change" in box.cli("uninstall").stderr


def test_a_symlink_stays_a_symlink_and_the_mode_stays(box):
    write(box.root, {"dotfiles/mcp.json": pretty(mcpServers=SERVERS)})
    target = box.root / "dotfiles/mcp.json"
    target.chmod(0o640)
    (box.work / ".cursor").mkdir()
    for link in (".mcp.json", ".cursor/mcp.json"):
        (box.work / link).symlink_to(target)
    box.cli("install", "--yes")
    assert (box.work / ".mcp.json").is_symlink() and (box.work / ".cursor/mcp.json").is_symlink()
    assert servers(box)["db"]["args"].count("serve") == 1
    assert target.stat().st_mode & 0o777 == 0o640
    assert os.listdir(target.parent) == ["mcp.json"]


@pytest.mark.parametrize("cause", ["read-only", "hard links"])
def test_a_file_that_must_not_be_replaced_is_refused(box, mcp_json, cause):
    mcp_json.chmod(0o444) if cause == "read-only" else os.link(mcp_json, box.root / "twin.json")
    assert cause in box.cli("install", "--yes", code=1).stderr
    assert servers(box) == SERVERS


def test_a_write_that_fails_halfway_leaves_the_file_whole(box, mcp_json):
    done = box.run(sys.executable, "-B", PROGRAMS / "with_small_files.py", "install", "--yes", code=1)
    assert "File too large" in done.stderr
    assert contents(box.work) == {".mcp.json": pretty(mcpServers=SERVERS).encode()}


@pytest.mark.parametrize("same_change", [True, False])
def test_a_file_that_the_host_rewrites_after_the_preview_loses_nothing(box, mcp_json, same_change):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = box.start(sys.executable, "-m", "agenthood", "install", text=True, **pipes)
    assert ".mcp.json" in process.stdout.readline()
    more = {} if same_change else {"new": {"command": "unseen"}}
    rewritten = json.dumps({"numStartups": 4, "mcpServers": {**SERVERS, **more}})
    mcp_json.write_text(rewritten)
    _, said = process.communicate("y\n")
    if same_change:
        assert process.returncode == 0 and sys.executable in servers(box)["db"]["args"]
        box.cli("uninstall", "--yes")
    else:
        assert process.returncode == 1 and "changed after the preview" in said
    assert mcp_json.read_text() == rewritten


@pytest.mark.parametrize("layout", [{"indent": 4}, {"sort_keys": True}, {"separators": (",", ":")}])
def test_uninstalling_keeps_edits_made_since(box, layout):
    def edit(settings):
        settings["mcpServers"]["db"]["args"].append("--read-only")
        settings["mcpServers"]["db"]["env"]["MORE"] = "1"
        settings["mcpServers"]["added"] = {"command": "new"}
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"] += " || true"
        return json.dumps(settings, **layout)

    path, original = box.work / ".gemini/settings.json", pretty(mcpServers=SERVERS, hooks=HOOKS)
    write(box.work, {path: original})
    box.cli("install", "--yes")
    path.write_text(edit(json.loads(path.read_text())))
    box.cli("uninstall", "--yes")
    assert json.loads(path.read_text()) == json.loads(edit(json.loads(original)))


def test_a_wrapper_from_an_old_location_is_repointed_or_removed(box, everything):
    box.cli("install", "--yes")
    current = contents(box.root)
    moved = {
        name: text.replace(sys.executable.encode(), b"/gone/bin/python") for name, text in current.items()
    }
    write(box.root, moved)
    for script in box.home.glob("*hook"):
        script.write_text(script.read_text().replace(sys.executable, "/gone/bin/python"))
    assert {each.program for each in wrappers(box)} == {"/gone/bin/python"}
    box.cli("install", "--yes")
    assert contents(box.root) == current
    assert {each.program for each in wrappers(box)} == {sys.executable}
    write(box.root, moved)
    box.cli("uninstall", "--yes")
    assert contents(box.root) == everything


def test_what_is_left_unwrapped_is_named_with_its_reason(box):
    left = {
        "remote": SERVERS["remote"],
        "streamed": {"httpUrl": "http://127.0.0.1:9/mcp"},
        "signed": {"url": "http://127.0.0.1:9/mcp", "oauth": {"clientId": "a"}},
        "dotted": {"command": "x", "env": {"log.level": "1"}},
        "numbers": {"command": "x", "args": ["--port", 80]},
        "split": {"command": "npx -y thing"},
        "mine": {"command": "agenthood", "args": ["serve", "--name", "mine", "--", "x"]},
    }
    twin = pretty(hooks={"PreCompact": hook("./twin.sh")["Stop"]})
    hooks = {
        "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}],
        "SessionStart": hook("Get-Date", shell="powershell")["Stop"],
        "SessionEnd": hook("agenthood hook -- ./mine.sh")["Stop"],
    }
    index = {"plugins": {"docs@market": [{"scope": "user", "installPath": str(box.root / "plugin")}]}}
    files = {
        "work/.mcp.json": pretty(mcpServers=left),
        "work/.claude/settings.json": pretty(hooks=hooks),
        "work/.claude/settings.local.json": twin,
        "user/.claude/settings.json": twin,
        "work/.gemini/settings.json": pretty(hooks=hook("./off.sh"), hooksConfig={"disabled": ["./off.sh"]}),
        "work/.codex/hooks.json": pretty(hooks=hook("echo (date)")),
        "work/.cursor/hooks.json": pretty(hooks={"stop": [{"command": "node", "args": ["a.js"]}]}),
        "user/.claude/plugins/installed_plugins.json": json.dumps(index),
        "plugin/.mcp.json": pretty(mcpServers=SERVERS),
    }
    write(box.root, files)
    before = contents(box.root)
    lines = box.cli("install", "--yes", env={"SHELL": "/usr/bin/fish"}).stderr.splitlines()
    for name, reason in [
        ("server remote", "is remote"),
        ("server streamed", "is remote"),
        ("server remote", "cannot if it signs in with OAuth"),
        ("server signed", "cannot go behind `agenthood serve --url`"),
        ("server dotted", "a shell would drop"),
        ("server numbers", "not text"),
        ("server split", "move them to args"),
        ("server mine", "by hand"),
        ("hook Stop", "type is prompt"),
        ("hook SessionStart", "POSIX shell"),
        ("hook SessionEnd", "by hand"),
        ("hook PreCompact", "run twice"),
        ("hook Stop", "switched off"),
        ("hook Stop", "fish"),
        ("hook stop", "it has args"),
        ("plugin docs", "every update"),
    ]:
        assert any(f"left unwrapped: {name}" in line and reason in line for line in lines), name
    assert box.cli("uninstall", "--yes").stderr.count("left wrapped") == 2
    assert contents(box.root) == before


def test_nothing_is_wrapped_with_a_program_that_a_host_could_not_start(box, mcp_json):
    box.run(sys.executable, "-m", "venv", "--without-pip", box.root / "bare")
    only_by_path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = box.run(box.root / "bare/bin/python", "-m", "agenthood", "install", "-y", env=only_by_path, code=1)
    assert "cannot start agenthood" in done.stderr
    assert servers(box) == SERVERS


@pytest.mark.parametrize("known_by", ["install", "the host"])
def test_uninstalling_from_another_folder_names_the_project_that_keeps_its_wrappers(box, mcp_json, known_by):
    box.cli("install", "--yes")
    if known_by == "the host":  # as after release 0.2.0, which kept no list
        (box.home / "wrapped-projects").unlink()
        write(box.user, {".claude.json": pretty(projects={str(box.work): {}, str(box.user): {}})})
    said = box.cli("uninstall", "--yes", cwd=box.user).stderr
    assert (
        f"left wrapped: 3 wrappers in another project; run `agenthood uninstall --project {box.work}`" in said
    )
    assert "left wrapped" not in box.cli("uninstall", "--host", "codex", cwd=box.user).stderr
    assert "left wrapped" not in box.cli("uninstall", "--yes").stderr
    assert "left wrapped" not in box.cli("uninstall", "--yes", cwd=box.user).stderr


@pytest.mark.parametrize("name", ["work/opencode.json", "user/.config/opencode/opencode.jsonc"])
@pytest.mark.parametrize("version", [1, 2])
def test_an_opencode_server_is_named_as_left_unwrapped(box, name, version):
    listed = {
        "docs": {"type": "local", "command": ["npx", "docs-mcp"]},
        "mine": {"type": "local", "command": ["agenthood", "serve", "--name", "mine", "--", "x"]},
    }
    write(box.root, {name: "// mine\n" + pretty(mcp=listed if version == 1 else {"servers": listed})})
    before = contents(box.root)
    said = box.cli("install", "--yes").stderr
    assert f"left unwrapped: server docs in {box.root / name}: `install` cannot edit OpenCode's" in said
    assert "server mine" not in said and contents(box.root) == before
    assert "OpenCode" not in box.cli("install", "--host", "codex").stderr
