"""Deliver what is recorded before uvicorn ends its process, which it does by a signal, past exit handlers."""

import functools
import sys
from typing import Any

from agenthood.core import lifecycle
from agenthood.guard import guard

_CANCEL_SECONDS = 0.5  # for requests that the stop has cancelled to record their end


def patch_uvicorn(module: Any) -> None:
    """Flush at the end of the server's shutdown."""
    shutdown = module.Server.shutdown

    @functools.wraps(shutdown)
    async def shutdown_and_flush(self: Any, *args: Any, **kwargs: Any) -> None:
        await shutdown(self, *args, **kwargs)
        with guard("record"):
            if cancelled := [task for task in self.server_state.tasks if task.cancelling()]:
                await sys.modules["asyncio"].wait(cancelled, timeout=_CANCEL_SECONDS)
            lifecycle.flush_before_kill()

    module.Server.shutdown = shutdown_and_flush
