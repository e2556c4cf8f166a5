"""The `google-genai` SDK, which has two clients: one for `models` and `chats`, one for `interactions`."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

from agenthood.guard import guard
from agenthood.sources.clients import taps
from agenthood.sources.clients.exchange import Exchange, begin

_TAP = "_agenthood_tap"


def patch_models(module: Any) -> None:
    """`_request` is once per model request, around its retries, and above the choice of HTTP library."""
    client, response = module.BaseApiClient, module.HttpResponse
    read, read_async = response._iter_response_stream, response._aiter_response_stream

    @wraps(read)
    def metered_read(self: Any) -> Any:
        tap = vars(self).pop(_TAP, None)
        return tap.watch(read(self), _as_event) if tap else read(self)

    @wraps(read_async)
    def metered_read_async(self: Any) -> Any:
        tap = vars(self).pop(_TAP, None)
        return tap.watch_async(read_async(self), _as_event) if tap else read_async(self)

    response._iter_response_stream, response._aiter_response_stream = metered_read, metered_read_async
    client._request, client._async_request = _metered(
        client._request, client._async_request, _begin_model_call, _model_call_answered
    )


def patch_interactions(module: Any) -> None:
    sync, not_sync = module.BaseSDK, module.AsyncBaseSDK
    sync.do_request, not_sync.do_request_async = _metered(
        sync.do_request, not_sync.do_request_async, _begin_interaction, _interaction_answered
    )


def _metered(
    send: Any,
    send_async: Any,
    start: Callable[..., Exchange | None],
    answered: Callable[[Exchange, Any, bool], None],
) -> tuple[Any, Any]:
    def started(args: Any, kwargs: Any) -> Exchange | None:
        with guard("instrument"):
            return start(*args, **kwargs)
        return None

    def ended(exchange: Exchange | None, response: Any, is_async: bool) -> Any:
        if exchange:
            with guard("instrument"):
                answered(exchange, response, is_async)
        return response

    @wraps(send)
    def metered(self: Any, *args: Any, **kwargs: Any) -> Any:
        exchange = started(args, kwargs)
        with exchange or nullcontext():
            return ended(exchange, send(self, *args, **kwargs), False)

    @wraps(send_async)
    async def metered_async(self: Any, *args: Any, **kwargs: Any) -> Any:
        exchange = started(args, kwargs)
        with exchange or nullcontext():
            return ended(exchange, await send_async(self, *args, **kwargs), True)

    return metered, metered_async


def _begin_model_call(http_request: Any, *_: object, **__: object) -> Exchange | None:
    if exchange := begin(http_request.method, http_request.url):
        exchange.sent(http_request.url, http_request.data)
    return exchange


def _model_call_answered(exchange: Exchange, response: Any, is_async: bool) -> None:
    if isinstance(response.response_stream, list):
        exchange.whole("".join(response.response_stream).encode())
    else:
        exchange.expect()
        vars(response)[_TAP] = taps.Tap(exchange)


def _as_event(text: str) -> bytes:
    return b"data: " + text.encode(errors="replace").replace(b"\n", b" ") + b"\n\n"


def _begin_interaction(hook_ctx: object, request: Any, *_: object, **__: object) -> Exchange | None:
    if exchange := begin(request.method, str(request.url)):
        exchange.sent(request.url, taps.body_of(request))
    return exchange


def _interaction_answered(exchange: Exchange, response: Any, is_async: bool) -> None:
    if response.is_success:
        taps.watch_response(exchange, response, is_async)
    else:  # the SDK raises only after this
        exchange.refuse(str(response.status_code))
