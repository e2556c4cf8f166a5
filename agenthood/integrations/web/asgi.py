"""`agenthood.ASGIMiddleware`: a run for each request to FastAPI, Starlette or any other ASGI application."""

from collections.abc import Awaitable, Callable, MutableMapping
from contextvars import ContextVar
from typing import Any

from agenthood.core import context
from agenthood.guard import guard
from agenthood.integrations.web.requests import IN_A_RUN, Middleware, judge, open_run

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_TRACE_HEADERS = (b"traceparent", b"tracestate")
_BODIES = ("http.response.body", "http.response.pathsend", "http.response.zerocopysend")
# The request that this code runs for, and what was current around it.
_request: ContextVar["tuple[_Response, context.Place | None] | None"] = ContextVar(
    "agenthood_request", default=None
)


class ASGIMiddleware(Middleware):
    """`ASGIMiddleware(app, member="api")` makes each request and each WebSocket a run, to its last byte."""

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await serve(self.app, scope, receive, send, self)


async def serve(
    app: App, scope: Message, receive: Receive, send: Send, given: Middleware | None = None
) -> None:
    """Pass one connection to an application, inside a run.

    A server may start a connection's next request in the context of the last one, as uvicorn does after a
    large body. That request has been answered, and the new one gets neither its run nor its labels.
    """
    run, earlier, current = None, _request.get(), context.active.get()
    outside = earlier[1] if earlier and earlier[0].is_over and IN_A_RUN not in scope else current
    context.active.set(outside)
    with guard("record"):
        if scope["type"] in ("http", "websocket"):
            headers = scope.get("headers") or ()
            carrier = {
                key.decode(): value.decode("latin-1") for key, value in headers if key in _TRACE_HEADERS
            }
            run = open_run(scope, carrier, given)
    if run is None:
        return await app(scope, receive, send)

    response, error = _Response(send, complete=scope["type"] == "websocket"), None
    _request.set((response, outside))
    try:
        return await app(scope, receive, response.send)
    except BaseException as raised:
        error = None if response.client_left and isinstance(raised, OSError) else raised
        raise
    finally:
        response.is_over = True
        _request.set(earlier)
        judge(run, response.status, response.complete, error)
        closing, error = isinstance(error, GeneratorExit), None  # which must neither await nor stay alive
        if closing:
            run.end()
        else:
            await run.end_async()
            context.active.set(current)


class _Response:
    """Passes messages on, and notes how far the response got."""

    def __init__(self, send: Send, complete: bool) -> None:
        self._send, self.complete = send, complete
        self.status, self.client_left, self.is_over = 0, False, False

    async def send(self, message: Message) -> None:
        try:
            await self._send(message)
        except OSError:  # how a server says that the client has left
            self.client_left = True
            raise
        if message["type"] == "http.response.start":
            self.status = int(message["status"])
        elif message["type"] in _BODIES:
            self.complete = self.is_over = not message.get("more_body")
