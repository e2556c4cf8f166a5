"""The one interception point in each SDK. These turn its objects into wire dicts, and nothing more."""

import functools
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from agenthood.core.outcomes import error_type, outcome_of
from agenthood.integrations.mcp.meter import METHODS, TASK_METHODS, Ending, failure

_SPAN_MIDDLEWARE = ("OpenTelemetryMiddleware", "FastMCPServerMiddleware")


class Incoming(NamedTuple):
    """A request, as any SDK's handler gets it."""

    method: str
    params: Mapping[str, Any]
    id: object
    http: Any  # Starlette's request, or None
    handshake: Any  # the `initialize` parameters that a connection keeps, or None


Around = Callable[[Callable[[], Incoming | None], Callable[[], Awaitable[Any]]], Awaitable[Any]]


def low_level(server: Any) -> Any:
    """The SDK's `Server`, which every high-level server is built on, or None."""
    inner = getattr(server, "_lowlevel_server", None) or getattr(server, "_mcp_server", server)
    known = isinstance(getattr(inner, "middleware", None), list) or hasattr(inner, "request_handlers")
    return inner if known and hasattr(inner, "create_initialization_options") else None


def is_registered(server: Any, name: object) -> bool:
    """Whether one of the SDK's own high-level servers has a tool of this name."""
    tools = getattr(getattr(server, "_tool_manager", None), "_tools", None)
    return isinstance(tools, dict) and isinstance(name, str) and name in tools


def intercept(server: Any, around: Around) -> None:
    """Have `around` run each request that is measured."""
    if isinstance(getattr(server, "middleware", None), list):
        _intercept_2(server, around)
    else:
        server.request_handlers = _Handlers(server, around)


def traces_out_of_reach(server: Any) -> bool:
    """fastmcp 3 opens its span below the point of interception, whenever the application has a provider."""
    if hasattr(server, "middleware") or "fastmcp.server.telemetry" not in sys.modules:
        return False
    from opentelemetry import trace

    provided = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    return provided and type(server).__module__.startswith("fastmcp.")


def as_wire(result: Any) -> Any:
    """An SDK's object as it would be sent."""
    if hasattr(result, "model_dump"):
        return result.model_dump(by_alias=True, exclude_none=True, mode="json")
    return result


def ending(result: Any, error: BaseException | None) -> Ending:
    """How a request ended, from its handler's result or error."""
    if type(result).__name__ == "ErrorData":
        return failure(as_wire(result))
    if error is None:
        return Ending(result=as_wire(result))
    if type(data := getattr(error, "error", None)).__name__ == "ErrorData":
        return failure(as_wire(data))
    outcome = outcome_of(error)
    return Ending(outcome, error_type(error, outcome), str(error) if outcome == "failed" else None)


def _intercept_2(server: Any, around: Around) -> None:
    async def agenthood(ctx: Any, call_next: Any) -> Any:
        if ctx.method not in METHODS or ctx.request_id is None:
            return await call_next(ctx)
        return await around(lambda: _incoming_2(ctx), lambda: call_next(ctx))

    # Inside the SDK's span, and outside any middleware that might answer in a tool's place.
    names = [type(each).__name__ for each in server.middleware]
    server.middleware.insert(int(bool(names) and names[0] in _SPAN_MIDDLEWARE), agenthood)


def _incoming_2(ctx: Any) -> Incoming | None:
    http = _http(ctx.request)
    if ctx.method == "tools/list" and http is not None and http.headers.get("mcp-method") == "tools/call":
        return None  # the SDK looks up a tool's schema for itself
    return Incoming(ctx.method, ctx.params or {}, ctx.request_id, http, ctx.session.client_params)


class _Handlers(dict[type, Any]):
    """mcp 1.x has no middleware, so handlers are wrapped as they are registered, now or later."""

    def __init__(self, server: Any, around: Around) -> None:
        self._server, self._around = server, around
        for kind, handler in server.request_handlers.items():
            self[kind] = handler

    def __setitem__(self, kind: type, handler: Any) -> None:
        field = getattr(kind, "model_fields", {}).get("method")
        method = getattr(field, "default", None)
        if method not in ("tools/call", "tools/list", *TASK_METHODS):
            return super().__setitem__(kind, handler)

        @functools.wraps(handler)
        async def measured(request: Any) -> Any:
            return await self._around(lambda: self._incoming(request), lambda: handler(request))

        return super().__setitem__(kind, measured)

    def _incoming(self, request: Any) -> Incoming | None:
        ctx = sys.modules["mcp.server.lowlevel.server"].request_ctx.get(None)
        if request is None or ctx is None:  # the SDK lists tools for itself, or no client is calling
            return None
        params = request.params.model_dump(by_alias=True) if request.params else {}
        return Incoming(request.method, params, ctx.request_id, _http(ctx.request), ctx.session.client_params)


def _http(request: Any) -> Any:
    return request if hasattr(request, "query_params") else None
