"""Give an unedited service a run for each request, by patching its server or framework as that is imported.

Whichever of them gets a request first opens the run. These load with the server, so imports stay light.
"""

import functools
from types import ModuleType
from typing import Any

_WSGI_WORKERS = ("SyncWorker", "ThreadWorker", "GeventWorker", "EventletWorker")


def patch_framework(module: ModuleType) -> None:
    """Cover a framework's applications, under any server."""
    for name, serve in (
        ("Starlette", _asgi),
        ("ASGIHandler", _asgi),
        ("Flask", _wsgi),
        ("WSGIHandler", _wsgi),
    ):
        if (kind := vars(module).get(name)) and kind.__module__ == module.__name__:
            kind.__call__ = _as_method(kind.__call__, serve)


def patch_uvicorn(module: ModuleType) -> None:
    """Cover any application that uvicorn serves."""
    load = module.Config.load

    @functools.wraps(load)
    def load_and_wrap(config: Any) -> None:
        load(config)
        config.loaded_app = functools.partial(_asgi, config.loaded_app)
        _load_ahead()

    module.Config.load = load_and_wrap


def patch_gunicorn(module: ModuleType) -> None:
    """Cover any application that gunicorn's own workers serve."""
    load = module.Worker.load_wsgi

    @functools.wraps(load)
    def load_and_wrap(worker: Any) -> None:
        load(worker)
        _load_ahead()
        if any(base.__name__ in _WSGI_WORKERS for base in type(worker).__mro__):
            worker.wsgi = functools.partial(_wsgi, worker.wsgi)

    module.Worker.load_wsgi = load_and_wrap


def _load_ahead() -> None:
    """Load now, and not while a request waits. A worker on gevent has made its patches by this time."""
    from agenthood.core.loading import load_ahead

    load_ahead()


def _as_method(call: Any, serve: Any) -> Any:
    """Servers tell ASGI from WSGI by whether `__call__` is a coroutine function."""

    def method(app: Any, environ: Any, start_response: Any) -> Any:
        return serve(functools.partial(call, app), environ, start_response)

    async def async_method(app: Any, scope: Any, receive: Any, send: Any) -> None:
        await serve(functools.partial(call, app), scope, receive, send)

    return functools.wraps(call)(async_method if serve is _asgi else method)


async def _asgi(app: Any, scope: Any, receive: Any, send: Any) -> None:
    from agenthood.integrations.web.asgi import serve

    await serve(app, scope, receive, send)


def _wsgi(app: Any, environ: Any, start_response: Any) -> Any:
    from agenthood.integrations.web.wsgi import serve

    return serve(app, environ, start_response)
