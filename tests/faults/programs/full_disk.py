"""The limit on file size tears a write and then refuses more, as a full disk does."""

import resource
import signal
import sys

from storing import run

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)


def room(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


room(1000)
print(sum(run() for _ in range(20)))
if "--free" in sys.argv:
    room(resource.RLIM_INFINITY)
