"""Deliver what is recorded before uvicorn ends its process, which it does by a signal, past exit handlers."""

import functools
import sys
from typing import Any

from agenthood.core import process, worker
from agenthood.guard import guard

_CANCEL_SECONDS = 0.5  # for requests that the stop has cancelled to record their end


def flush_when_uvicorn_stops() -> None:
    """Does nothing if uvicorn is not imported, or has been seen to."""
    server: Any = getattr(sys.modules.get("uvicorn.server"), "Server", None)
    if server is None or hasattr(server.shutdown, "_agenthood"):
        return
    shutdown = server.shutdown

    @functools.wraps(shutdown)
    async def shutdown_and_flush(self: Any, *args: Any, **kwargs: Any) -> None:
        import asyncio

        await shutdown(self, *args, **kwargs)
        with guard("record"):
            if cancelled := [task for task in self.server_state.tasks if task.cancelling()]:
                await asyncio.wait(cancelled, timeout=_CANCEL_SECONDS)
            worker.flush()
            provider: Any = getattr(process.current().tracing(), "provider", None)
            if hasattr(provider, "force_flush"):  # the application's, which has our spans
                provider.force_flush()

    vars(shutdown_and_flush)["_agenthood"] = True
    server.shutdown = shutdown_and_flush
