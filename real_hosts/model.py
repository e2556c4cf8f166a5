"""The mock that the hosts talk to, and what both checks share."""

import json
import re
import threading
import time
from datetime import UTC, datetime
from operator import add

import genai_prices
import pytest

from tests.hosts.samples import write
from tests.integrations.clients.formats import Answer
from tests.integrations.clients.provider import Provider, Raw
from tests.support.sandbox import TOOLS

BIN = TOOLS / "hosts" / "node_modules" / ".bin"
_CODEX_NAMESPACES = {"echo": "mcp__shop", "spawn_agent": "multi_agent_v1"}
GEMINI = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}


class Model(Provider):
    """Asks for the calls in `to_call`, one a turn. No two requests have the same usage."""

    summary = b""  # text in the requests to compact, for a host that may leave those out of its logs
    shrinks_at = 1000  # the request from which prompts are small, as after a compaction

    def __init__(self):
        super().__init__()
        self.to_call, self.tiers, self.summaries, self._lock = [], [], [], threading.Lock()

    def answer(self, path, body):
        if not re.search(r"/messages(\?|$)|/responses$|/completions$|enerateContent", path):
            return Raw({}, 404)
        if not body:  # a WebSocket's handshake, after which Codex falls back to HTTP
            return Raw({}, 426)
        if b"function_call_output" in body or b"tool_call_id" in body:
            time.sleep(2)  # or Codex and Hermes may exit before a subagent has logged its answer
        with self._lock:
            number = len(self.served)
            calls = [(f"toolu_{number:024}", *self.to_call.pop(0))] if self.to_call else []
            cached = 1000 * number + 20_000 * (number < self.shrinks_at)
            self.script.append(Answer(calls=calls, fresh=100 + number, cached=cached))
            text = json.dumps(super().answer(path, body).body)
            self.tiers.append(_tier(json.loads(body)))
            self.summaries += [number] * bool(self.summary and self.summary in body)
        text = _as_asked(text, json.loads(body))
        for name, namespace in _CODEX_NAMESPACES.items():
            text = text.replace(f'"name": "{name}"', f'"namespace": "{namespace}", "name": "{name}"')
        return Raw(json.loads(text.replace('"function_call",', '"function_call", "status": "completed",')))

    def check(self, totals, priced=False):
        """The totals are of all that was served, or of all but the summaries of a host that logs none."""
        counted = [totals[f"{key}_tokens"] for key in ("input", "cache_read", "output")]
        counted.append(pytest.approx(totals["cost_usd"], abs=1e-6) if priced else 0)
        expected = [self._sums(without, priced) for without in ((), self.summaries)]
        assert counted in expected and self.served, (counted, expected)

    def _sums(self, without, priced):
        """Tokens, and their price in the list for the tier that each request asked for."""
        sums = [0, 0, 0, 0]
        for number, (answer, tier) in enumerate(zip(self.served, self.tiers, strict=True)):
            figures = answer.fresh, answer.cached, answer.output, _price(answer, tier) if priced else 0
            sums = sums if number in without else [*map(add, sums, figures)]
        return sums


def _price(answer, tier):
    prompt = {"input_tokens": answer.fresh + answer.cached, "cache_read_tokens": answer.cached}
    usage = genai_prices.Usage(**prompt, output_tokens=answer.output)
    prices = genai_prices.calc_price(usage, answer.model).model.get_prices(datetime.now(UTC), tier)
    return float(prices.calc_price(usage)["total_price"])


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
