import os

import agenthood

with agenthood.run("killed"):
    os.kill(os.getpid(), 9)
