"""A tool call's arguments, as the model wrote them."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from agenthood.measure.objects import reader_of
from agenthood.measure.snapshots import NotFromModel, Snapshot, snapshot

# What frameworks inject beside the model's arguments, by top-level package and class.
_INJECTED = {
    "mcp": ("Context",),
    "fastmcp": ("Context",),
    "pydantic_ai": ("RunContext",),
    "agents": ("RunContextWrapper",),
    "langgraph": ("ToolRuntime",),
    "langchain_core": ("BaseRunManager",),
    "google": ("ToolContext",),
}


class Parameters:
    """The names of a function's parameters."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # some builtins have none
            parameters = []
        positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self.has_receiver = positional[:1] in (["self"], ["cls"])
        self._positional = positional[self.has_receiver :]
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Arguments by name. `args` are those after any `self` or `cls`."""
        named = dict(zip(self._positional, args, strict=False))
        if len(args) > len(self._positional):
            named[self._rest] = args[len(self._positional) :]
        return named | kwargs


def snapshot_of_arguments(named: dict[str, Any]) -> Snapshot:
    """A copy of those arguments that a model could have written."""
    named = {key: value for key, value in named.items() if _may_be_from_model(type(value))}
    try:
        return snapshot(named, argument=True)
    except NotFromModel:
        pass
    for key, value in list(named.items()):
        try:
            snapshot(value, argument=True)
        except NotFromModel:
            del named[key]
    return snapshot(named)


def _is_from_model(kind: type) -> bool:
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in kind.__mro__)
    injected = any(name in _INJECTED.get(package, ()) for package, name in names)
    return kind is type(None) or (reader_of(kind).from_model and not injected)


_may_be_from_model: Callable[[type], bool] = lru_cache(maxsize=1024)(_is_from_model)
