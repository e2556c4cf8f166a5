"""`agenthood.WSGIMiddleware`: a run for each request to Flask, Django or any other WSGI application."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agenthood.core.runs import OpenRun
from agenthood.guard import guard
from agenthood.integrations.web.requests import Middleware, judge, open_run

Environ = dict[str, Any]
App = Callable[[Environ, Any], Iterable[bytes]]

_TRACE_HEADERS = {"traceparent": "HTTP_TRACEPARENT", "tracestate": "HTTP_TRACESTATE"}


class WSGIMiddleware(Middleware):
    """`WSGIMiddleware(app, member="api")` makes each request a run, to its last byte."""

    def __call__(self, environ: Environ, start_response: Any) -> Iterable[bytes]:
        return serve(self.app, environ, start_response, self)


def serve(
    app: App, environ: Environ, start_response: Any, given: Middleware | None = None
) -> Iterable[bytes]:
    """Pass one request to an application, inside a run that ends when the server closes the body."""
    run = None
    with guard("record"):
        carrier = {name: environ[key] for name, key in _TRACE_HEADERS.items() if key in environ}
        run = open_run(environ, carrier, given)
    if run is None:
        return app(environ, start_response)

    status = [0]

    def start(line: str, *args: Any, **kwargs: Any) -> Any:
        write = start_response(line, *args, **kwargs)
        with guard("record"):
            status[0] = int(line[:3])
        return write

    try:
        body = app(environ, start)
    except BaseException as error:
        run.finish(None, error)
        raise
    if type(body) is environ.get("wsgi.file_wrapper"):  # which the server knows by its type, and sends itself
        judge(run, status[0], complete=True)
        run.end()
        return body
    wrapped = (_SizedBody if hasattr(type(body), "__len__") else _Body)(body, run, status)
    run.hand_on(wrapped)
    run.end()  # which only leaves the run, now that it is handed on
    return wrapped


class _Body:
    """A response's body. The run is current while the application makes each piece, and not in between."""

    def __init__(self, body: Any, run: OpenRun, status: list[int]) -> None:
        self._body, self._run, self._status = body, run, status
        self._pieces: Iterator[bytes] | None = None

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        self._run.resume()
        try:
            if self._pieces is None:
                self._pieces = iter(self._body)
            return next(self._pieces)
        except BaseException as error:
            whole = isinstance(error, StopIteration)
            judge(self._run, self._status[0], whole, None if whole else error)
            raise
        finally:
            self._run.pause()

    def close(self) -> None:
        self._run.resume()
        try:
            if hasattr(self._body, "close"):
                self._body.close()
        finally:
            if not self._run.record.outcome:  # a server need not read a list to its end
                judge(self._run, self._status[0], complete=isinstance(self, _SizedBody))
            self._run.end()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)


class _SizedBody(_Body):
    """Servers work out `Content-Length` for a body that has one piece."""

    def __len__(self) -> int:
        return len(self._body)
