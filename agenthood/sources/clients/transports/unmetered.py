"""gRPC and `http.client`, which are only watched for model calls so that totals can say what they lack.

Many programs import these and call no model, so the rest of agenthood loads only when a request is sent.
"""

from functools import wraps
from types import ModuleType
from typing import Any

from agenthood.guard import guard


def patch_grpc(module: ModuleType) -> None:
    """Stubs make a callable for each method at once, so only calling one shows that it is used."""
    from agenthood.sources.clients import unseen

    def noting(call: Any) -> Any:
        @wraps(call)
        def noted(self: Any, *args: Any, **kwargs: Any) -> Any:
            with guard("instrument"):
                if unseen.is_model_method(self._method):
                    unseen.record("gRPC")
            return call(self, *args, **kwargs)

        return noted

    for kind in [value for name, value in vars(module).items() if name.endswith("MultiCallable")]:
        for name in ("__call__", "with_call", "future"):
            if name in vars(kind) and kind.__module__ == module.__name__:
                setattr(kind, name, noting(vars(kind)[name]))


def patch_http_client(module: ModuleType) -> None:
    """`urllib.request` and httplib2 send through `HTTPConnection.request`."""
    request = module.HTTPConnection.request

    @wraps(request)
    def noted_request(self: Any, method: str, url: str, body: Any = None, *args: Any, **kwargs: Any) -> Any:
        result = request(self, method, url, body, *args, **kwargs)
        if method == "POST" and isinstance(body, (str, bytes)):
            with guard("instrument"):
                _note(url, body.encode(errors="replace") if isinstance(body, str) else body)
        return result

    module.HTTPConnection.request = noted_request


def _note(url: str, body: bytes) -> None:
    if body[:64].lstrip().startswith(b"{"):
        from agenthood.formats.routes import route
        from agenthood.sources.clients import attempt, unseen

        found = route("POST", f"http://host{url}" if url.startswith("/") else url)
        if found and found.request(body) and not attempt.sending(body):  # urllib3 1.x sends through here
            unseen.record("http.client")
