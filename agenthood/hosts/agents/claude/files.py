"""Where Claude Code keeps its logs, and what a log's place and its neighbours say of it."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from glob import escape, glob
from itertools import chain

from msgspec import json

from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.readers import application_data, roots
from agenthood.hosts.logs.records import Record, as_name
from agenthood.store.log_index.projects import Project


class Sidecar(Record, rename="camel"):
    """The file beside a subagent's transcript."""

    agent_type: str = ""


def folders() -> list[str]:
    """The folders of transcripts: Claude Code's, and those of the desktop app's local agent."""
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    desktop = (
        f"{escape(each)}/Claude/local-agent-mode-sessions/*/*/*/.claude" for each in application_data()
    )
    defaults = "~/.claude", f"{config}/claude", *chain(*map(glob, desktop))
    return [os.path.join(root, "projects") for root in roots("CLAUDE_CONFIG_DIR", *defaults)]


def subagent_type(path: str) -> str:
    """A subagent's type, from the file beside its log."""
    with suppress(OSError, ValueError), open(f"{path.removesuffix('.jsonl')}.meta.json", "rb") as stream:
        return as_name(json.decode(stream.read(2**16), type=Sidecar).agent_type)
    return ""


@lru_cache(maxsize=16)
def owner(path: str) -> tuple[str, str]:
    """The session, and the subagent if there is one."""
    *above, name = "projects", *path.removesuffix(".jsonl").split(os.sep)
    inner = above[len(above) - above[::-1].index("projects") :]
    if "subagents" in inner[2:]:
        return inner[1], name
    return name, name if name.startswith("agent-") else ""


def project_of(cwd: str | None, path: str, in_git: bool) -> Project:
    """`cwd` follows the agent's `cd`. The log's folder spells, with dashes, where the session began."""
    spelled = re.sub("[^A-Za-z0-9]", "-", cwd or "")
    for end in re.finditer(r"[/\\]", cwd or ""):
        if f"{os.sep}projects{os.sep}{spelled[: end.start()]}{os.sep}" in path:
            return project_at(end.string[: end.start()], in_git=in_git)
    return project_at(cwd, in_git=in_git)
