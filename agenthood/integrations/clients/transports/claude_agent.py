"""The Claude Agent SDK, observed at its public `Transport`, which carries the child program's messages."""

from collections.abc import AsyncGenerator, AsyncIterator
from functools import wraps
from types import ModuleType
from typing import Any

from agenthood.core import process
from agenthood.core.recent import Recent
from agenthood.formats.values import field, load, text
from agenthood.guard import guard
from agenthood.integrations.clients.claude_session import Session

_SESSION = "_agenthood_session"
_seen: Recent[str, bool] = Recent(4096)  # one transport may wrap another


def patch(library: ModuleType) -> None:
    """Observe the SDK's own transport, and any that the program defines."""

    def observe(transport: Any, **_: object) -> None:
        if "read_messages" in vars(transport):
            transport.read_messages = _observed_read(transport.read_messages)
        if "write" in vars(transport):
            transport.write = _observed_write(transport.write)
        for each in transport.__subclasses__():
            observe(each)

    def init_subclass(transport: Any, /, **options: object) -> None:
        super(library.Transport, transport).__init_subclass__(**options)
        observe(transport)

    for transport in library.Transport.__subclasses__():
        observe(transport)
    library.Transport.__init_subclass__ = classmethod(init_subclass)


def _session(transport: Any) -> Session:
    state = vars(transport)
    if _SESSION not in state:
        state[_SESSION] = Session(getattr(transport, "_options", None))
    return state[_SESSION]  # type: ignore[no-any-return]


def _observed_write(write: Any) -> Any:
    @wraps(write)
    async def observed_write(self: Any, data: str) -> Any:
        with guard("instrument"):
            if '"user"' in data and field(message := load(data), "type") == "user":
                _session(self).asked(message)
        return await write(self, data)

    return observed_write


def _observed_read(read: Any) -> Any:
    @wraps(read)
    async def observed_read(self: Any) -> AsyncIterator[Any]:
        messages = read(self)
        try:
            async for message in messages:
                with guard("instrument"):
                    key = text(message, "uuid")
                    if process.current().enabled and not (key and _seen.get(key)):
                        _seen.put(key, True)
                        _session(self).received(message)
                yield message
        finally:
            with guard("instrument"):
                _session(self).record_all()
            if isinstance(messages, AsyncGenerator):
                await messages.aclose()

    return observed_read
