"""The one guard around agenthood's own code. It never wraps the user's.

What it swallows becomes a fault, which `doctor` and `agenthood_telemetry_errors_total` show.
`AGENTHOOD_DEBUG=1` also prints the traceback.
"""

import os
from _thread import RLock
from types import TracebackType

from agenthood import system

_lock = RLock()
_faults: dict[tuple[str, str], int] = {}


class guard:
    """`with guard("ledger"): ...` swallows and counts any `Exception`."""

    __slots__ = ("where",)

    def __init__(self, where: str) -> None:
        self.where = where

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, Exception):
            swallow(self.where, error)
            return True
        return False


def swallow(where: str, error: BaseException) -> None:
    """The guard's `except` clause, for paths too hot for a `with`."""
    note_fault(where, type(error).__name__)
    if os.environ.get("AGENTHOOD_DEBUG"):
        import traceback

        traceback.print_exception(error)


def note_fault(where: str, what: str, count: int = 1) -> None:
    """Count a drop. Both names are fixed words or type names, never a message."""
    with _lock:
        _faults[where, what] = _faults.get((where, what), 0) + count


def take_faults() -> dict[tuple[str, str], int]:
    global _faults
    with _lock:
        taken, _faults = _faults, {}
    return taken


def _start_afresh() -> None:
    global _lock, _faults
    _lock, _faults = RLock(), {}


system.at_fork(child=_start_afresh)
