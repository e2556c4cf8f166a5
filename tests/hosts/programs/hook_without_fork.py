"""`agenthood hook` where a fork is refused (`refused`), or where the system has none (`absent`)."""

import os
import sys

from agenthood import system
from agenthood.cli import fast_wrappers


def refuse():
    raise BlockingIOError


os.fork, system.CAN_FORK = refuse, sys.argv[1] == "refused"
fast_wrappers.hook(sys.argv[2:])
