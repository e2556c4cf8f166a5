"""The few names that are read from a hook's payload."""

import json
import re
from contextlib import chdir, suppress
from typing import Any

from agenthood import home
from agenthood.formats.values import field
from agenthood.hosts.registry import WITH_SETTINGS
from agenthood.records import clean_name

UNKNOWN = "unknown"
_NAMES = re.compile(r'"(hook_event_name|session_id)"\s*:\s*"([\w.-]+)"')


class Payload:
    """A hook's input. What is not a JSON object has no fields."""

    def __init__(self, data: bytes) -> None:
        text = data.decode("utf-8-sig", errors="replace")
        try:
            document = json.loads(text)  # unlike faster parsers, it takes JavaScript's lone surrogates
        except (ValueError, RecursionError):  # cut short at the size limit, or nested very deeply
            document = dict(reversed(_NAMES.findall(text)))
        self.fields: dict[str, Any] = document if isinstance(document, dict) else {}
        self.event = self._name("hook_event_name", "hookEventName") or UNKNOWN
        self.session = self._name("session_id", "sessionId", "conversation_id")
        self.model = self._name("model") or None

    def host(self, given: str) -> str:
        """The name of the host that sent it, or an empty one. `given` is the wrapper's `--host-app`."""
        for host in reversed(WITH_SETTINGS):  # Claude Code is asked last, since others set its variables too
            may_be = not given or host.settings.runs_others_hooks
            if may_be and host.settings.sent_hook(self.fields, self.event):
                return host.value
        return given

    def project(self) -> str:
        """Hosts run a user's hooks in any folder, so the one that the payload names comes first."""
        roots = self.fields.get("workspace_roots")
        folder = self.fields.get("cwd") or (roots[0] if roots and isinstance(roots, list) else None)
        if not folder or not isinstance(folder, str):
            return clean_name(home.project_name())
        with suppress(OSError, ValueError), chdir(folder):
            return clean_name(home.project_name())
        return clean_name(re.split(r"[/\\]", folder.rstrip("/\\"))[-1])

    def _name(self, *keys: str) -> str:
        value = field(self.fields, *keys)
        return clean_name(value) if isinstance(value, str) else ""
