"""Patch each library when the program imports it.

`agenthood run` loads this module into every Python child, so it imports next to nothing: an early
import would slow each start, and could shadow a module of the program's own.
"""

import sys

from agenthood.guard import guard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# A library's module, and the module and function here that patch it.
_PATCHES = {
    "httpx": ("transports.httpx", "patch"),
    "httpx2": ("transports.httpx", "patch"),
    "urllib3": ("transports.urllib3", "patch"),
    "aiohttp": ("transports.aiohttp", "patch"),
    "websockets.asyncio.client": ("transports.websockets", "patch"),
    "websockets.sync.client": ("transports.websockets", "patch"),
    "http.client": ("transports.http_client", "patch"),
    "grpc._channel": ("transports.grpc", "patch"),
    "grpc.aio._channel": ("transports.grpc", "patch"),
    "claude_agent_sdk": ("transports.claude_agent", "patch"),
    "mcp.client.session": ("mcp_client", "patch"),
    "anthropic": ("anthropic_spans", "patch"),
    "google.adk.agents.base_agent": ("agent_names", "patch_adk"),
    "crewai.agent.core": ("agent_names", "patch_crewai"),
}


def instrument() -> None:
    """Record every model call that the program makes through httpx, httpx2, urllib3, aiohttp or urllib.

    Call it before or after importing them, as often as you like. It never raises.
    """
    with guard("instrument"):
        from agenthood import config

        if config.load().telemetry.enabled:
            patch_libraries()


def patch_libraries() -> None:
    """`instrument`, for a child of `agenthood run`, which has read the settings already."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    for name in _PATCHES:
        if name in sys.modules:
            _patch(name)


def also_patch(patches: "dict[str, tuple[str, str]]") -> None:
    """Add to what `instrument` patches. An adapter in a sibling package begins with a dot."""
    _PATCHES.update(patches)


def _patch(name: str) -> None:
    with guard("instrument"):
        from importlib import import_module

        module = import_module(name)  # waits, if another thread is still importing it
        mark = object()
        if _is_on() and vars(module).setdefault("_agenthood_patched", mark) is mark:
            adapter, function = _PATCHES[name]
            getattr(import_module(f".{adapter}", __package__), function)(module)


def _is_on() -> bool:
    """Whether telemetry is on. This does not fix the settings, which the program may yet change."""
    global _was_on
    if not _was_on:
        from agenthood import config

        _was_on = config.load().telemetry.enabled
    return _was_on


class _Finder:
    """Lets the other finders do the finding, and patches the module once it has run."""

    def __init__(self) -> None:
        self._asking: set[str] = set()  # other tools' finders ask all the rest in turn, too

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _PATCHES or name in self._asking:
            return None
        from importlib.util import find_spec

        self._asking.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self._asking.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)
        return spec  # type: ignore[no-any-return]


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _patch(module.__name__)

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)


_finder, _was_on = _Finder(), False
