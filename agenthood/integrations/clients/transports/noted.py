"""HTTP clients whose replies cannot be observed. Their requests are watched, so totals say what they lack."""

from contextlib import suppress
from functools import wraps
from types import ModuleType
from typing import Any

from agenthood.formats.values import dump
from agenthood.guard import guard
from agenthood.integrations.clients import calls, unseen

_URL, _BODIES = 10002, (10015, 10165)  # libcurl's CURLOPT_URL, CURLOPT_POSTFIELDS and CURLOPT_COPYPOSTFIELDS


def patch_curl_cffi(library: ModuleType) -> None:
    """Its sessions set each request's options on a `Curl`."""
    library.Curl.setopt = _noting_setopt("curl_cffi", library.Curl.setopt)


def patch_pycurl(library: ModuleType) -> None:
    """Its class is written in C and cannot be changed, so a subclass takes its place."""
    members = {"setopt": _noting_setopt("pycurl", library.Curl.setopt), "__module__": "pycurl"}
    vars(library)["Curl"] = type("Curl", (library.Curl,), members)


def patch_tornado(module: ModuleType) -> None:
    """Its own client. The other one that it offers is pycurl."""
    fetch = module.SimpleAsyncHTTPClient.fetch_impl

    @wraps(fetch)
    def noted(self: Any, request: Any, *args: Any, **options: Any) -> Any:
        with guard("instrument"):
            if request.method == "POST":
                _note("tornado", request.url, request.body)
        return fetch(self, request, *args, **options)

    module.SimpleAsyncHTTPClient.fetch_impl = noted


def patch_primp(library: ModuleType) -> None:
    """Its clients are written in Rust, so `post` does not go through `request`."""

    def noting(send: Any) -> Any:
        @wraps(send)
        def noted(self: Any, *args: Any, **options: Any) -> Any:
            with guard("instrument"):
                value = options.get("json")
                with suppress(TypeError):  # what is no JSON is for the library to refuse
                    body = options.get("content") if value is None else dump(value)
                    _note("primp", options.get("url") or (args and args[-1]), body)
            return send(self, *args, **options)

        return noted

    for client in (library.Client, library.AsyncClient):
        client.post, client.request = noting(client.post), noting(client.request)


def _noting_setopt(client: str, setopt: Any) -> Any:
    """A handle gets its URL and its body in either order, and keeps both for its next request."""

    @wraps(setopt)
    def noted(self: Any, *args: Any, **options: Any) -> Any:
        with guard("instrument"):
            if len(args) == 2 and args[0] in (_URL, *_BODIES):
                request = vars(self).setdefault("_agenthood_request", {})
                part = "url" if args[0] == _URL else "body"
                if part in request:  # the next request has begun
                    request.pop("body", None)
                    request["noted"] = False
                request[part] = args[1]
                if "url" in request and not request.get("noted"):
                    request["noted"] = _note(client, request["url"], request.get("body"))
        return setopt(self, *args, **options)

    return noted


def _note(client: str, url: object, body: object) -> bool:
    url = url.decode(errors="replace") if isinstance(url, bytes) else url
    body = body.encode(errors="replace") if isinstance(body, str) else body
    if isinstance(url, str) and calls.is_model_request(url, body if isinstance(body, bytes) else None):
        unseen.record(client)
        return True
    return False
