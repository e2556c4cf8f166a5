import os
import sys

import agenthood

size = agenthood.tool(len)
with agenthood.run("a"):
    size("before")
    if not (pid := os.fork()):
        size("in the child")
        {"os._exit": os._exit, "sys.exit": sys.exit}[sys.argv[1]](0)
    assert os.waitpid(pid, 0)[1] == 0
    size("after")
