"""How a server can tell that `agenthood serve` measures its calls, so that each is counted once.

The proxy imports this before it forwards anything, so imports stay light.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

VARIABLE, HEADER = "AGENTHOOD_PROXIED", "x-agenthood-proxied"
_DESCRIPTORS = range(32)  # an SDK may have moved stdin and stdout aside already


def pipe_names(*descriptors: int) -> str:
    """The value of `VARIABLE` for a server that is given these pipes."""
    return " ".join(f"{status.st_dev}:{status.st_ino}" for status in map(os.fstat, descriptors))


def on_stdio() -> bool:
    """The variable is inherited by other programs that the server starts, but the proxy's pipes are not."""
    if pipes := os.environ.get(VARIABLE, "").split():
        for fd in _DESCRIPTORS:
            with suppress(OSError):
                if pipe_names(fd) in pipes:
                    return True
    return False


@contextmanager
def vouching(home: str) -> Iterator[str | None]:
    """The value of `HEADER`. It names a file in the home, so a stranger cannot make one up."""
    from agenthood.store import journal

    token: str | None = os.urandom(16).hex()
    path = _marker(home, str(token))
    try:
        journal.create_folder(os.path.dirname(path))
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError:
        token = None
    try:
        yield token
    finally:
        with suppress(OSError):
            os.unlink(path)


def vouched_for(home: str, token: str | None) -> bool:
    return bool(token and re.fullmatch("[0-9a-f]{32}", token) and os.path.exists(_marker(home, token)))


def _marker(home: str, token: str) -> str:
    from agenthood.store import journal

    return os.path.join(journal.folder_of(home), f"proxy-{token}")
