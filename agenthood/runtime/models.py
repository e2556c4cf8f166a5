"""Model calls: `record_usage`, and the pricing and span that every adapter's calls go through."""

import logging
import re
from collections.abc import Callable
from functools import lru_cache
from time import time_ns
from typing import TYPE_CHECKING

from agenthood.formats.usage import field, read_model, read_usage
from agenthood.guard import guard, note_fault
from agenthood.model import Confidence, Step, Usage, clean_name
from agenthood.runtime import attributes, process
from agenthood.runtime.context import current_buffer

if TYPE_CHECKING:
    from agenthood.runtime.spans import Finishable

UNKNOWN = "unknown"
_PATH = re.compile(r"^[/~.]|^[A-Za-z]:/|\\|\.gguf$")

# Each tells whether its adapter has recorded a response already.
recorded_elsewhere: list[Callable[[object], bool]] = []

_log = logging.getLogger("agenthood")
_log.addHandler(logging.NullHandler())


def record_usage(response: object, provider: str | None = None, model: str | None = None) -> None:
    """Record a model response's tokens and cost. Takes an SDK object or its dict, and never raises.

    Without `provider`, the model's name decides. `model` is for responses that do not name theirs.
    """
    with guard("record_usage"):
        shared = process.current()
        if not shared.enabled or any(seen(response) for seen in recorded_elsewhere):
            return
        if (usage := read_usage(response)) is None:
            if field(response, "object") != "chat.completion.chunk":  # only a stream's last chunk has usage
                note_fault("record_usage", "NoUsage")
            return
        if not provider and field(response, "prompt_eval_count", "eval_count") is not None:
            provider = "ollama"
        buffer, now_ns = current_buffer(), time_ns()
        buffer.model = model_name(model or read_model(response)) or UNKNOWN
        call = buffer.step("model", provider=provider or "", model=buffer.model, confidence=Confidence.NATIVE)
        tracing = shared.tracing()
        span = tracing.span(f"chat {call.model}", now_ns, buffer.span, "CLIENT") if tracing else None
        buffer.submit(lambda: [settle_model_call(call, usage, span)])


@lru_cache(maxsize=1024)
def model_name(model: str) -> str:
    """Local servers name a model by the path of its file, and no path is ever recorded."""
    return clean_name(re.split(r"[/\\]", model.rstrip("/\\"))[-1] if _PATH.search(model) else model)


def settle_model_call(call: Step, usage: Usage, span: "Finishable | None", operation: str = "chat") -> Step:
    """Fill in tokens, provider and cost, and end the span. Call it from a job: prices load slowly."""
    shared = process.current()
    call.set_usage(usage)
    call.outcome = "failed" if call.error else "succeeded"
    with guard("prices"):
        shared.prices.price(call)
    if call.unpriced:
        _warn_once(call.provider, call.model)
    if span:
        with guard("spans"):
            described = {
                **attributes.of_model_call(call),
                "gen_ai.operation.name": operation,
            }
            span.finish(call.duration_us or 0, described, call.error)
    return call


@lru_cache(maxsize=1024)
def _warn_once(provider: str, model: str) -> None:
    _log.warning('no price is known for %s/%s; add it under "prices" in config.json', provider, model)
