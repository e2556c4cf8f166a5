"""Wrapping and unwrapping are inverses on the bytes, in any layout of either format."""

import json
import tomllib

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from agenthood.hosts.registry import Host
from agenthood.hosts.settings import install
from agenthood.hosts.settings.locations import Location, Scope
from agenthood.hosts.settings.wrappers import hook_name

WORDS = st.lists(st.sampled_from([*"a'\"\\$`/#,[]{} \t\né日😀", "//", "--", "$GEMINI_CWD", "'''"])).map(
    "".join
)
SERVER = st.fixed_dictionaries(
    {"command": WORDS.map(lambda text: "/no/such/" + text)},
    optional={"args": st.lists(WORDS, max_size=3), "env": st.dictionaries(st.just("command"), WORDS)},
)
SERVERS = st.dictionaries(WORDS | st.sampled_from(["command", "args", "serve"]), SERVER, max_size=3)
LINES = st.lists(WORDS.map(lambda text: "x" + text), min_size=1, max_size=2)
LAYOUTS = st.fixed_dictionaries(
    {"indent": st.sampled_from([None, 0, 2, "\t"]), "ensure_ascii": st.booleans(), "sort_keys": st.booleans()}
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("settings")


def location_of(folder, host):
    if host is Host.CODEX:
        return Location(host, Scope.USER, str(folder / "config.toml"), ("mcp_servers", "hooks"))
    return Location(host, Scope.USER, str(folder / "settings.json"), ("mcpServers", "hooks"))


def planned(planner, location, text):
    with open(location.path, "w", encoding="utf-8", newline="") as stream:
        stream.write(text)
    return planner(location)


def round_trip(folder, host, text, count):
    location, installer = location_of(folder, host), install.Installer(str(folder))
    plan = planned(installer, location, text)
    assert len(plan.changes) == count, plan.left
    assert planned(installer, location, plan.new).new == plan.new
    assert planned(install.uninstaller(str(folder)), location, plan.new).new == text
    return plan.new


def hooks_of(lines):
    return {"Stop": [{"hooks": [{"type": "command", "command": line} for line in lines]}]}


@given(SERVERS, LINES, LAYOUTS, st.sampled_from([Host.CLAUDE_CODE, Host.GEMINI, Host.VSCODE]), st.booleans())
def test_any_json(folder, servers, lines, layout, host, escaped_slashes):
    text = json.dumps({"mcpServers": servers, "hooks": hooks_of(lines)}, **layout)
    text = text.replace("/", "\\/") if escaped_slashes else text
    wrapped = json.loads(round_trip(folder, host, text, len(servers) + len(lines)))
    for name, server in servers.items():
        words = [server["command"], *server.get("args", [])]
        assert wrapped["mcpServers"][name]["args"][-len(words) - 1 :] == ["--", *words]


@given(SERVERS, LINES)
def test_any_toml(folder, servers, lines):
    text = tomlkit.dumps({"mcp_servers": servers, "hooks": hooks_of(lines)})
    wrapped = round_trip(folder, Host.CODEX, text, len(servers) + len(lines))
    assert tomllib.loads(wrapped)["mcp_servers"].keys() == servers.keys()


HOOK = "[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = "


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers.db.command = "x"\nmodel = "m"\n',
        '[mcp_servers]\n  "a.b" . command="x" # why\n',
        '[mcp_servers]\ndb = { command = "x" }\n',
        '[mcp_servers.--]\ncommand = "x"\n',
        '[mcp_servers]\ndb = { command = "x", env = { args = "1" } }\n',
        '[mcp_servers]\ndb = {\n  command = "x", # newer TOML\n}\n',
        "[mcp_servers.db]\n'command' = '''C:\\x'''\n\"args\" = [ # none\n]\n",
        '[mcp_servers.db.env]\nA = "1"\n[other]\n[mcp_servers.db]\nargs = [ "a" ]\ncommand = "x"',
        'notes = """\n[mcp_servers.no]\ncommand = "no"\n"""\n[mcp_servers.db]\ncommand = "x"\n',
        '[mcp_servers.db]\n# command = "no"\ncommand = "x"\n',
        HOOK + "'''\ncat | grep 'a' \"$B\"\necho 'done'\n'''\n",
        HOOK + '"""\necho "a" \\\n   "\\u00e9" \\\n"""\n',
        HOOK + '"""echo "a""""\n',
        "hooks = { Stop = [{ hooks = [{ type = 'command', command = 'echo $A' }] }] }\n",
    ],
)
def test_toml_as_people_write_it(folder, text, newline):
    round_trip(folder, Host.CODEX, text.replace("\n", newline), 1)


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers":{"db":{"command"/* a */:/* b */"x"/* c, */}}}',
        '{"mcpServers":{"db":{"command":"x", // last\n}}}',
        '{"mcpServers":{"db":{"command":"x","args":[ // first\n"a"]}}}',
        '{"mcpServers":{"db":{"command":"x","args":[\n  // "off"\n]}}}',
        '{"mcpServers":{"db":{"command":"loses"},"db":{"command":"loses","command":"x"}}}',
        '{"n":1.10,"big":1e400,"note":"\\"command\\": \\"x\\"","mcpServers":{"db":{"command":"\\u0078"}}}',
        '{"hooks":{"Stop":[{"command":"a \\u0026\\u0026 echo \\u0027é\\u00E9\\u0027 & b"}]}}',
    ],
)
def test_json_as_people_write_it(folder, text):
    round_trip(folder, Host.VSCODE, text, 1)


def test_a_comment_put_among_the_wrappers_words_is_kept(folder):
    wrapped = round_trip(folder, Host.CODEX, '[mcp_servers.db]\ncommand = "x"\nargs = ["a"]\n', 1)
    edited = wrapped.replace('"serve",', '"serve", # mine\n')
    plan = planned(install.uninstaller(str(folder)), location_of(folder, Host.CODEX), edited)
    assert plan.new == '[mcp_servers.db]\ncommand = "x"\nargs = [# mine\n"a"]\n'


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/hooks/audit.sh --strict', "audit.sh"),
        ("uv run /home/me/private.py/hooks/vérifie.py", "vérifie.py"),
        ("TOKEN=secret /usr/bin/jq -r .x | tee log.json", "jq"),
        ("curl https://secret.sh/x", "curl"),
        ("[ -f x ]", "hook"),
        ("if grep -q 'rm -rf'; then echo no >&2; exit 2; fi", "grep"),
        ('cd "$CLAUDE_PROJECT_DIR" && npm test 2>&1', "npm"),
        ("echo 'make it so' >> log", "hook"),
    ],
)
def test_a_hook_is_named_after_its_script_or_program(line, name):
    assert hook_name(line) == name
