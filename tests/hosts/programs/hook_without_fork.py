"""`agenthood hook` where a fork is refused (`refused`), or where the system has none (`absent`)."""

import os
import sys

from agenthood import system
from agenthood.cli import fast_wrappers as fast_hook


def refuse():
    raise BlockingIOError


os.fork, system.CAN_FORK = refuse, sys.argv[1] == "refused"
fast_hook.start(sys.argv[2:])
