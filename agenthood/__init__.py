"""Token, cost and failure telemetry for AI agents.

Names load on first use, so that importing the package, and the `hook` and `serve` commands, cost
almost nothing.
"""

TYPE_CHECKING = False  # `typing` itself takes a third of the import budget
if TYPE_CHECKING:
    from agenthood.measure.tokens import count_tokens as count_tokens
    from agenthood.runtime.asgi import ASGIMiddleware as ASGIMiddleware
    from agenthood.runtime.context import label as label
    from agenthood.runtime.models import record_usage as record_usage
    from agenthood.runtime.outcomes import Parked as Parked
    from agenthood.runtime.recorder import flush as flush
    from agenthood.runtime.runner import MemberRunner as MemberRunner
    from agenthood.runtime.runner import member as member
    from agenthood.runtime.runner import run as run
    from agenthood.runtime.runs import RunHandle as RunHandle
    from agenthood.runtime.tools import tool as tool
    from agenthood.runtime.wsgi import WSGIMiddleware as WSGIMiddleware
    from agenthood.sources.clients.instrument import instrument as instrument
    from agenthood.sources.mcp.middleware import instrument_mcp as instrument_mcp

_MODULES = {
    "ASGIMiddleware": "runtime.asgi",
    "MemberRunner": "runtime.runner",
    "Parked": "runtime.outcomes",
    "RunHandle": "runtime.runs",
    "WSGIMiddleware": "runtime.wsgi",
    "count_tokens": "measure.tokens",
    "flush": "runtime.recorder",
    "instrument": "sources.clients.instrument",
    "instrument_mcp": "sources.mcp.middleware",
    "label": "runtime.context",
    "member": "runtime.runner",
    "record_usage": "runtime.models",
    "run": "runtime.runner",
    "tool": "runtime.tools",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name == "__version__":
        return import_module("importlib.metadata").version("agenthood-sidecar")
    if name not in _MODULES:
        raise AttributeError(f"module 'agenthood' has no attribute {name!r}")
    _load_ahead_of_a_loop()
    value = globals()[name] = getattr(import_module(f"agenthood.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__


def _load_ahead_of_a_loop() -> None:
    """In a program that uses asyncio, import now what would otherwise hold up its event loop."""
    import sys

    running_loop = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    if running_loop and not running_loop():
        for module in ("runner", "tools", "models"):
            __import__(f"agenthood.runtime.{module}")


_load_ahead_of_a_loop()
