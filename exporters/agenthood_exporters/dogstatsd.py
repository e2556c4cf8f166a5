"""Datadog's DogStatsD client, loaded apart from the rest of its package and from the program's own copy.

`import datadog` spends 100 to 200 ms on an API client that is not needed here. It also registers fork hooks
that take locks, and builds the global client from the environment of that moment, raising if a variable is
malformed. The program's own later import would get that client.
"""

import builtins
import os
import re
from collections.abc import Mapping
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datadog.dogstatsd.base import DogStatsd

# The variables from which the client makes tags and origin fields, each with the characters that are kept.
_VARIABLES = {
    "DD_ENV": 64,
    "DD_SERVICE": 64,
    "DD_VERSION": 64,
    "DD_ENTITY_ID": 200,
    "DD_EXTERNAL_ENV": 300,
    "DD_ORIGIN_DETECTION_ENABLED": 8,
    "DATADOG_TAGS": 4000,
}
_CARDINALITIES = ("none", "low", "orchestrator", "high")
_QUIET = {"DD_DOGSTATSD_DISABLE_FORK_SUPPORT": "1", "DD_ORIGIN_DETECTION_ENABLED": "false"}
_os = SimpleNamespace(**{**vars(os), "environ": _QUIET})  # the `os` that the client sees


def new_client(environ: Mapping[str, str] | None) -> "DogStatsd":
    """A client with the tags that Datadog's variables and the container give; with None, with no tags."""
    kind, given = client_class(), environ or {}
    _os.environ = {
        name: re.sub(r"[|\x00-\x1f\x7f\ud800-\udfff]", "", given[name]).strip()[:length]
        for name, length in _VARIABLES.items()
        if name in given
    }
    client = kind(
        host="127.0.0.1",  # never used, as the caller gives the client a socket
        port=1,
        disable_telemetry=True,
        origin_detection_enabled=environ is not None,
        track_instance=False,
    )
    if (cardinality := given.get("DATADOG_CARDINALITY", given.get("DD_CARDINALITY"))) in _CARDINALITIES:
        client.cardinality = cardinality
    return client


@cache
def client_class() -> "type[DogStatsd]":
    """Run the client's modules, without their packages' `__init__` and outside `sys.modules`."""
    package = find_spec("datadog")
    roots = (package and package.submodule_search_locations) or []
    loaded: dict[str, ModuleType] = {}

    def load(name: str, *arguments: Any) -> Any:
        if not name.startswith("datadog."):
            return _os if name == "os" else __import__(name, *arguments)
        if name not in loaded:
            spec = PathFinder.find_spec(name, [os.path.join(root, *name.split(".")[1:-1]) for root in roots])
            if not spec or not spec.loader:
                raise ModuleNotFoundError(name)
            loaded[name] = module = module_from_spec(spec)
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": load}
            spec.loader.exec_module(module)
        return loaded[name]

    kind: type[DogStatsd] = load("datadog.dogstatsd.base").DogStatsd
    return kind
