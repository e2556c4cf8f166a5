import os
import sys

from spending import size, spend

import agenthood

with agenthood.run("a"):
    for _ in range(5):
        size("x"), spend()
    os.kill(os.getpid(), int(sys.argv[1]))
