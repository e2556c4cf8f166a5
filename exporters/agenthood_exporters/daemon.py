"""The thread for all background work."""

import _thread
import sys
import threading
from collections.abc import Callable
from types import BuiltinFunctionType


def is_green() -> bool:
    """Whether gevent or eventlet has turned threads into greenlets.

    A real thread from before that must end: it would hang on their locks, or crash at exit in their hub.
    """
    return type(_thread.start_new_thread) is not BuiltinFunctionType


class Daemon(threading.Thread):
    """A daemon thread that ends quietly, even if gevent or eventlet has patched `threading` meanwhile."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        super().__init__(target=work, name=name, daemon=True)

    def start(self) -> None:
        """Raises `RuntimeError` as the interpreter is torn down, where Python 3.11 would wait for ever."""
        if sys.is_finalizing():
            raise RuntimeError("can't start a thread at interpreter shutdown")
        super().start()

    def _delete(self) -> None:
        """Python would look this thread up by `get_ident()`, which a patch changes."""
        vars(threading)["_active"].pop(self.ident, None)
