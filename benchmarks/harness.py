"""What every benchmark shares. Each is a module here with a `measure()` that yields `Figure`s."""

import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from typing import NamedTuple

from tests.support.sandbox import Sandbox

AGENTHOOD = (sys.executable, "-m", "agenthood")
ISOLATE = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
# A small parent, since a child's peak memory starts from that of whoever forked it.
_PARENT = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("", time.perf_counter() - started, used.ru_utime + used.ru_stime, megabytes)
sys.exit(status != 0)
"""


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
        sys.executable, "-c", _PARENT, *command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def timing_of(process):
    output, *figures = process.communicate()[0].rsplit(b" ", 3)
    assert process.returncode == 0, process.args[3:]
    return Timing(*map(float, figures), output)


def timed(box, *command):
    """A command as a whole process."""
    return timing_of(start_timed(box, *command))
