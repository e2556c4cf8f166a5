"""Put the spans that the Anthropic SDK makes by itself in the run's trace. Nothing is metered here."""

from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from types import ModuleType
from typing import Any

from agenthood.core import context, process
from agenthood.guard import guard


def patch(library: ModuleType) -> None:
    """Every client of the SDK, for any cloud, inherits one of two `request` methods."""
    sync, not_sync = (
        next(base for base in client.__mro__ if "request" in vars(base))
        for client in (library.Anthropic, library.AsyncAnthropic)
    )
    request, request_async = sync.request, not_sync.request

    @wraps(request)
    def request_in_trace(*args: Any, **kwargs: Any) -> Any:
        with _in_trace():
            return request(*args, **kwargs)

    @wraps(request_async)
    async def request_in_trace_async(*args: Any, **kwargs: Any) -> Any:
        with _in_trace():
            return await request_async(*args, **kwargs)

    sync.request, not_sync.request = request_in_trace, request_in_trace_async


def _in_trace() -> AbstractContextManager[object]:
    with guard("spans"):
        if tracing := process.current().exports.tracing():
            from agenthood.integrations.clients.tracing import joined

            return joined(tracing, context.current().buffer.span)
    return nullcontext()
