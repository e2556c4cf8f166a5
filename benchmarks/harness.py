"""What every benchmark shares. Each is a module here with a `measure()` that yields `Figure`s."""

import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.sandbox import Sandbox

PROGRAMS = Path(__file__).parent / "programs"
AGENTHOOD = (sys.executable, "-m", "agenthood")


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


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # of its largest process
    output: bytes

    def figure(self, name, limit=None, beside=""):
        return Figure(name, self.wall, "s", limit, f"CPU {self.cpu:.2f} s, {self.megabytes:.0f} MB{beside}")


def start_timed(box, *command):
    return box.start(
        sys.executable,
        PROGRAMS / "time_command.py",
        *command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def timing_of(process):
    output, *figures = process.communicate()[0].rsplit(b" ", 3)
    assert process.returncode == 0, process.args[2:]
    return Timing(*map(float, figures), output)


def timed(box, *command):
    """A command as a whole process."""
    return timing_of(start_timed(box, *command))
