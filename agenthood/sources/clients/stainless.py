"""The `openai` and `anthropic` SDKs, which are generated around the same base client.

Every resource, helper and cloud variant goes through three of its methods: `request` once per call,
`_build_request` once per attempt, and `_process_response` before anything reads the answer.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import wraps
from typing import Any

from agenthood.guard import guard
from agenthood.sources.clients import taps
from agenthood.sources.clients.exchange import Exchange, begin

_current: ContextVar[Exchange | None] = ContextVar("agenthood_exchange", default=None)


def patch(module: Any) -> None:
    base, sync, not_sync = module.BaseClient, module.SyncAPIClient, module.AsyncAPIClient
    build, request, request_async = base._build_request, sync.request, not_sync.request
    process, process_async = sync._process_response, not_sync._process_response

    @wraps(request)
    def metered_request(self: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _metered(options):
            return request(self, cast_to, options, *args, **kwargs)

    @wraps(request_async)
    async def metered_request_async(self: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _metered(options):
            return await request_async(self, cast_to, options, *args, **kwargs)

    @wraps(build)
    def metered_build(*args: Any, **kwargs: Any) -> Any:
        built = build(*args, **kwargs)
        if (exchange := _current.get()) and not exchange.answered:
            with guard("instrument"):
                exchange.sent(built.url, taps.body_of(built))
        return built

    @wraps(process)
    def metered_process(*args: Any, **kwargs: Any) -> Any:
        _answered(kwargs, is_async=False)
        return process(*args, **kwargs)

    @wraps(process_async)
    async def metered_process_async(*args: Any, **kwargs: Any) -> Any:
        _answered(kwargs, is_async=True)
        return await process_async(*args, **kwargs)

    base._build_request, sync.request, not_sync.request = (
        metered_build,
        metered_request,
        metered_request_async,
    )
    sync._process_response, not_sync._process_response = metered_process, metered_process_async


def _begin(options: Any) -> Exchange | None:
    with guard("instrument"):
        return begin(options.method, options.url, options.json_data)
    return None


@contextmanager
def _metered(options: Any) -> Iterator[None]:
    exchange, outer = _begin(options), _current.get()
    place = exchange.traffic.place if exchange else None
    _current.set(exchange)
    try:
        with exchange or nullcontext(), place.joined() if place else nullcontext():
            yield
    finally:
        _current.set(outer)  # `reset` raises when a dropped coroutine is closed in another context


def _answered(arguments: dict[str, Any], is_async: bool) -> None:
    with guard("instrument"):
        exchange, response = _current.get(), arguments["response"]
        if not response.is_success:
            return
        # Middleware, such as a fallback to another model, makes further calls, even while a stream is read.
        if (exchange is None or exchange.answered) and (exchange := _begin(arguments["options"])):
            exchange.sent(response.request.url, taps.body_of(response.request))
        if exchange:
            taps.watch_response(exchange, response, is_async)
