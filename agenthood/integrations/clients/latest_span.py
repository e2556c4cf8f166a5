"""The span that the current task started last.

Langfuse, Traceloop and OpenInference wrap a model call in a span without making it the current one.
"""

from contextvars import ContextVar
from functools import wraps
from typing import Any
from weakref import ref

_latest: ContextVar["ref[Any] | None"] = ContextVar("agenthood_latest_span", default=None)


def patch(sdk: Any) -> None:
    """Note each span that a tracer of the OpenTelemetry SDK starts."""
    start_span = sdk.Tracer.start_span

    @wraps(start_span)
    def start_and_note(*args: Any, **kwargs: Any) -> Any:
        _latest.set(ref(span := start_span(*args, **kwargs)))
        return span

    sdk.Tracer.start_span = start_and_note


def latest_span() -> Any:
    """That span, if it is still in use."""
    return (reference := _latest.get()) and reference()
