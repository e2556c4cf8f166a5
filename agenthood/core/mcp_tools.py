"""Make `@agenthood.tool` skip a function that serves an MCP call which is measured already.

A server may publish a function under any name, so only the SDK's tool object knows which function it is.
"""

import functools
import sys
from contextvars import ContextVar
from typing import Any

from agenthood.core import proxied
from agenthood.core.context import measured_elsewhere

_TOOL_CLASSES = (
    ("mcp.server.mcpserver.tools.base", "Tool"),
    ("mcp.server.fastmcp.tools.base", "Tool"),
    ("fastmcp.tools.function_tool", "FunctionTool"),
    ("fastmcp.tools.tool", "FunctionTool"),
)
# True from the start of a measured call until its function runs, and False inside that function.
measured_call: ContextVar[bool | None] = ContextVar("agenthood_measured_call", default=None)


def follow_tools() -> None:
    """Have each imported SDK name the function that it runs for a measured call."""
    for module, name in _TOOL_CLASSES:
        kind: Any = vars(sys.modules[module]).get(name) if module in sys.modules else None
        if kind and not hasattr(kind.run, "_agenthood"):
            kind.run = _naming(kind.run, proxied.on_stdio())


def _naming(run: Any, behind_proxy: bool) -> Any:
    @functools.wraps(run)
    async def named_run(tool: Any, *args: Any, **kwargs: Any) -> Any:
        if not measured_call.get(behind_proxy):
            return await run(tool, *args, **kwargs)
        name, claim = measured_elsewhere.set(getattr(tool.fn, "__name__", None)), measured_call.set(False)
        try:
            return await run(tool, *args, **kwargs)
        finally:
            measured_call.reset(claim)
            measured_elsewhere.reset(name)

    vars(named_run)["_agenthood"] = True
    return named_run
