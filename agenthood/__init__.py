"""Token, cost and failure telemetry for AI agents.

Names load on first use, so that importing the package, and the `hook` and `serve` commands, cost
almost nothing.
"""

TYPE_CHECKING = False  # `typing` itself takes a third of the import budget
if TYPE_CHECKING:
    from agenthood.core.context import label as label
    from agenthood.core.models import record_usage as record_usage
    from agenthood.core.outcomes import Parked as Parked
    from agenthood.core.recorder import flush as flush
    from agenthood.core.runner import MemberRunner as MemberRunner
    from agenthood.core.runner import member as member
    from agenthood.core.runner import run as run
    from agenthood.core.runs import RunHandle as RunHandle
    from agenthood.core.tools import tool as tool
    from agenthood.integrations.clients.instrument import instrument as instrument
    from agenthood.integrations.mcp.middleware import instrument_mcp as instrument_mcp
    from agenthood.integrations.web.asgi import ASGIMiddleware as ASGIMiddleware
    from agenthood.integrations.web.wsgi import WSGIMiddleware as WSGIMiddleware
    from agenthood.measure.tokens.counting import count_tokens as count_tokens

_MODULES = {
    "ASGIMiddleware": "integrations.web.asgi",
    "MemberRunner": "core.runner",
    "Parked": "core.outcomes",
    "RunHandle": "core.runs",
    "WSGIMiddleware": "integrations.web.wsgi",
    "count_tokens": "measure.tokens.counting",
    "flush": "core.recorder",
    "instrument": "integrations.clients.instrument",
    "instrument_mcp": "integrations.mcp.middleware",
    "label": "core.context",
    "member": "core.runner",
    "record_usage": "core.models",
    "run": "core.runner",
    "tool": "core.tools",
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
            __import__(f"agenthood.core.{module}")


_load_ahead_of_a_loop()
