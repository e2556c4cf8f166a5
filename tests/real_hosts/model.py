"""The mock that the hosts talk to, and what both checks share."""

import json
import re
import threading
import time
from datetime import UTC, datetime

import genai_prices

from tests.hosts.samples import write
from tests.sources.clients.formats import Answer
from tests.sources.clients.provider import Provider, Raw
from tests.support.sandbox import TOOLS

BIN = TOOLS / "hosts" / "node_modules" / ".bin"
_CODEX_NAMESPACES = {"echo": "mcp__shop", "spawn_agent": "multi_agent_v1"}
GEMINI = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}


class Model(Provider):
    """Asks for the calls in `to_call`, one a turn. No two requests have the same usage."""

    shrinks_at = 1000  # the request from which prompts are small, as after a compaction

    def __init__(self):
        super().__init__()
        self.to_call, self.served, self.asked, self._lock = [], [], [], threading.Lock()

    def answer(self, path, body):
        if not re.search(r"/messages(\?|$)|/responses$|/completions$|enerateContent", path):
            return Raw({}, 404)
        if not body:  # a WebSocket's handshake, after which Codex falls back to HTTP
            return Raw({}, 426)
        if b"function_call_output" in body:  # or Codex may exit before its subagent has logged an answer
            time.sleep(1)
        with self._lock:
            number = len(self.served)
            calls = [(f"toolu_{number:024}", *self.to_call.pop(0))] if self.to_call else []
            cached = 1000 * number + 20_000 * (number < self.shrinks_at)
            self.script.append(Answer(calls=calls, fresh=100 + number, cached=cached))
            text = json.dumps(super().answer(path, body).body)
            self.asked.append((re.search(r'"model(?:Version)?": "([^"]+)', text)[1], _tier(json.loads(body))))
        text = _as_asked(text, json.loads(body))
        for name, namespace in _CODEX_NAMESPACES.items():
            text = text.replace(f'"name": "{name}"', f'"namespace": "{namespace}", "name": "{name}"')
        return Raw(json.loads(text.replace('"function_call",', '"function_call", "status": "completed",')))

    def check(self, totals):
        served = [sum(getattr(each, key) for each in self.served) for key in ("fresh", "cached", "output")]
        counted = [totals[f"{key}_tokens"] for key in ("input", "cache_read", "output")]
        assert counted == served and self.served, (counted, served)
        assert abs(totals["cost_usd"] - self.bill()) < 1e-6, (totals["cost_usd"], self.bill())

    def bill(self):
        """What was served, at the price list's rates for the tier that each request asked for."""
        total = 0
        for answer, (model, tier) in zip(self.served, self.asked, strict=True):
            prompt = {"input_tokens": answer.fresh + answer.cached, "cache_read_tokens": answer.cached}
            usage = genai_prices.Usage(**prompt, output_tokens=answer.output)
            prices = genai_prices.calc_price(usage, model).model.get_prices(datetime.now(UTC), tier)
            total += prices.calc_price(usage)["total_price"]
        return float(total)


def _tier(request):
    return {key: request[key] for key in ("service_tier", "speed") if request.get(key)}


def _as_asked(text, request):
    """The reply with the tier that served it, and with a compaction if OpenAI was asked for one."""
    if request.get("speed"):
        text = text.replace('"usage": {', '"usage": {"speed": "fast", ')
    if tier := request.get("service_tier"):
        text = text.replace('"object": "response",', f'"object": "response", "service_tier": "{tier}",')
    if {"type": "compaction_trigger"} in request.get("input", ()):
        text = text.replace('"type": "message",', '"type": "compaction", "encrypted_content": "x",')
    return text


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
