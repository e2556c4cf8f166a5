import os

from echoing import echo

import agenthood

with agenthood.run("done"):
    echo("x")
with agenthood.run("cut"):
    os.kill(os.getpid(), 9)
