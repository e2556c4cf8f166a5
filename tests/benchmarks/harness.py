"""What every benchmark shares. Each is a module here with a `measure()` that yields `Figure`s."""

import tempfile
from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.support.sandbox import Sandbox


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    limit: float | None = None  # the target, as the highest value that meets it
    beside: str = ""  # what it was compared with, or its CPU time


@contextmanager
def sandbox():
    with tempfile.TemporaryDirectory(prefix="agenthood-bench-") as root, closing(Sandbox(root)) as box:
        yield box
