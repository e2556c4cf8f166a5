"""The registry of coding agents, and telling them by what they send."""

import subprocess
import sys

import pytest

from agenthood.errors import AgenthoodError
from agenthood.hosts.logs.scan import survey
from agenthood.hosts.recognize import host_of_client
from agenthood.hosts.registry import WITH_LOGS, WITH_TOOLS, Host, host_named


@pytest.mark.parametrize("name", ["claude", "Claude Code", "claude_code", " CLAUDE-CODE "])
def test_a_host_is_named_as_people_write_it(name):
    assert host_named(name) is Host.CLAUDE_CODE


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(AgenthoodError, match=r"--host is 'pi'; use one of codex, amp$"):
        host_named("pi", ["codex", "amp"])


@pytest.mark.parametrize(
    ("client", "host"),
    [
        ("codex-mcp-client", "codex"),
        ("Visual Studio Code - Insiders", "vscode"),
        ("claude-ai", "claude-desktop"),
        ("cursor-vscode", "cursor"),
        ("pipedream", None),
        ("", None),
    ],
)
def test_a_client_is_known_by_whole_words(client, host):
    assert host_of_client(client) == host


def test_every_host_with_logs_has_its_module():
    assert len(WITH_LOGS) >= 18
    assert survey(WITH_LOGS).files == survey(WITH_TOOLS, tools=True).files == []


def test_the_registry_imports_nothing_else():
    code = "import sys, agenthood.hosts.recognize; print(*(m for m in sys.modules if 'agenthood.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[1] for name in loaded} <= {"errors", "hosts"}
    assert "agenthood.hosts.settings.locations" not in loaded
