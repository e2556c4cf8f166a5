"""Tell which coding agent is calling, from its MCP client's name or from a hook's payload."""

import os
import re
from collections.abc import Container

from agenthood.hosts.registry import Host, spelled

_GEMINI_EVENT = r"(Before|After)(Tool|Agent|Model)\w*|PreCompress"


def host_of_client(client: str) -> Host | None:
    """The host whose name a `clientInfo` name starts with, as whole words: `pi` is not `pipedream`."""
    words = re.sub(r"[^a-z0-9]+", "-", spelled(client)) + "-"
    starts = ((host, start) for host in Host for start in (host, *host.traits.clients))
    return next((host for host, start in starts if words.startswith(f"{start}-")), None)


def host_of_hook(fields: Container[str], event: str, given: str) -> str:
    """The name of the host that sent a payload with these fields, or "". `given` is the wrapper's word."""
    if "cursor_version" in fields:  # Cursor also runs the hooks in Claude Code's settings
        return Host.CURSOR.value
    if given:
        return given
    if "GEMINI_PROJECT_DIR" in os.environ or re.fullmatch(_GEMINI_EVENT, event):
        return Host.GEMINI.value  # first, since it sets Claude Code's variable too
    if "turn_id" in fields:
        return Host.CODEX.value
    return Host.CLAUDE_CODE.value if "CLAUDE_PROJECT_DIR" in os.environ else ""
