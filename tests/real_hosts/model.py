"""The mock that the hosts talk to, and what both checks share."""

import json
import re
import threading
import time

from tests.hosts.samples import write
from tests.sources.clients.formats import Answer
from tests.sources.clients.provider import Provider, Raw
from tests.support.sandbox import TOOLS

BIN = TOOLS / "hosts" / "node_modules" / ".bin"
_CODEX_NAMESPACES = {"echo": "mcp__shop", "spawn_agent": "multi_agent_v1"}
GEMINI = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}


class Model(Provider):
    """Asks for the calls in `to_call`, one a turn. No two requests have the same usage."""

    def __init__(self):
        super().__init__()
        self.to_call, self.served, self._lock = [], [], threading.Lock()

    def answer(self, path, body):
        if not re.search(r"/messages(\?|$)|/responses$|/completions$|enerateContent", path):
            return Raw({}, 404)
        if b"function_call_output" in body:  # or Codex may exit before its subagent has logged an answer
            time.sleep(1)
        with self._lock:
            number = len(self.served)
            calls = [(f"toolu_{number:024}", *self.to_call.pop(0))] if self.to_call else []
            self.served.append(Answer(calls=calls, fresh=100 + number, cached=20_000 + 1000 * number))
            self.script.append(self.served[-1])
            text = json.dumps(super().answer(path, body).body)
        for name, namespace in _CODEX_NAMESPACES.items():
            text = text.replace(f'"name": "{name}"', f'"namespace": "{namespace}", "name": "{name}"')
        return Raw(json.loads(text.replace('"function_call",', '"function_call", "status": "completed",')))

    def check(self, totals):
        served = [sum(getattr(each, key) for each in self.served) for key in ("fresh", "cached", "output")]
        counted = [totals[f"{key}_tokens"] for key in ("input", "cache_read", "output")]
        assert counted == served and self.served, (counted, served)


def codex_settings(url):
    return f"""
        model = "gpt-5"
        model_provider = "mock"
        model_providers.mock = {{name = "mock", base_url = "{url}/v1", wire_api = "responses"}}
    """


def save(box, files):
    write(
        box.user, {name: each if isinstance(each, str) else json.dumps(each) for name, each in files.items()}
    )
