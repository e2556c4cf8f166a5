"""How an instrumented agent and a measured server agree that the agent counts a call between them.

The agent knows the member, and the request must go out unchanged. So while a call is in flight the agent
keeps a file in the home, named after the call's shape. The server takes it before it answers, leaves in it
what only the server knows, and stands back. The proxy imports this before it forwards, so imports stay light.
"""

import os
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from agenthood.home import LEDGER

OPEN_SECONDS = 5  # a request that has not reached a measured server by then has gone to another
_ABANDONED_SECONDS = 24 * 3600


class Taker(NamedTuple):
    server: str
    install_scope: str = ""
    launch: str = ""
    host_app: str = ""
    hints: Sequence[str] = ()


class Offer:
    def __init__(self, home: str, params: Mapping[str, Any]) -> None:
        from agenthood.store import journal

        journal.create_subfolder(folder := _folder(home))
        self._path = os.path.join(folder, f"{int(time.time())}-{_shape(params)}-{os.getpid()}-{id(self)}")
        self._fd = os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600)

    def withdraw(self) -> Taker | None:
        import json

        with open(self._fd, "rb") as stream:
            with suppress(FileNotFoundError):
                os.unlink(self._path)
            left = stream.read()
        return Taker(*json.loads(left)) if left else None


class Offers:
    """A server's view. A call whose offer it cannot take, for any reason, is the server's to count."""

    def __init__(self, home: str) -> None:
        self._folder = _folder(home)

    def waiting(self) -> list[str]:
        if not os.access(self._folder, os.F_OK):  # the usual case, and far cheaper than an exception
            return []
        try:
            names = os.listdir(self._folder)
        except OSError:
            return []
        now = time.time()
        ages = {name: now - int(made) for name in names if (made := name.partition("-")[0]).isdecimal()}
        for name, age in ages.items():
            if age > _ABANDONED_SECONDS:  # its agent was killed
                with suppress(OSError):
                    os.unlink(os.path.join(self._folder, name))
        return sorted(name for name, age in ages.items() if abs(age) <= OPEN_SECONDS)

    def take(self, params: Mapping[str, Any], taker: Taker, but_own: bool = False) -> bool:
        waiting = self.waiting()
        wanted = _shape(params) if waiting else None
        for name in waiting:
            _, shape, pid, *_ = (*name.split("-"), "", "")
            if shape == wanted and not (but_own and pid == str(os.getpid())):
                import json

                path = os.path.join(self._folder, name)
                with suppress(OSError), open(path, "r+", encoding="ascii") as stream:
                    os.unlink(path)  # only one process can
                    json.dump(taker, stream)
                    stream.flush()
                    return True
        return False


class Watch:
    """Takes offers for a proxy, which parses requests only while some agent waits."""

    def __init__(self, home: str) -> None:
        self._offers, self._pieces = Offers(home), dict[int, bytearray]()

    def taken(self, stream: int, data: bytes | memoryview, taker: Taker, hints: Sequence[str]) -> list[bytes]:
        """The ids, as JSON, of the calls that `data` completes and an agent counts. No data ends a body."""
        if stream not in self._pieces and not (data and self._offers.waiting()):
            return []
        import json

        held = self._pieces.pop(stream, bytearray())
        held += data or b"\n"
        end = held.rfind(b"\n", -max(len(data), 1)) + 1
        if end < len(held):
            self._pieces[stream] = held[end:] if end else held
        ids = []
        for line in held[:end].splitlines():
            with suppress(ValueError, RecursionError):
                match json.loads(line):
                    case {"method": "tools/call", "id": id, "params": dict(params)}:
                        if self._offers.take(params, taker._replace(hints=hints)):
                            ids.append(json.dumps(id).encode())
        return ids

    def forget(self, stream: int) -> None:
        self._pieces.pop(stream, None)


def _folder(home: str) -> str:
    return os.path.join(home, LEDGER, "offers")


def _shape(params: Mapping[str, Any]) -> str:
    """From names and lengths only."""
    arguments = params.get("arguments")
    texts = arguments.items() if isinstance(arguments, Mapping) else ()
    lengths = sorted((name, len(value)) for name, value in texts if isinstance(value, str))
    return f"{zlib.crc32(ascii((params.get('name'), lengths)).encode()):x}"
