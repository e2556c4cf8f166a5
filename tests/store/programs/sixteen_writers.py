"""Eight new and eight forked processes record 500 runs each."""

import os
import subprocess
import sys

import agenthood


def work():
    for _ in range(500):
        with agenthood.run("a"):
            agenthood.tool(len)("x")


if sys.argv[1:]:
    work()
    sys.exit()
with agenthood.run("warm-up"):
    agenthood.tool(len)("x")
fresh = [subprocess.Popen([sys.executable, __file__, "work"]) for _ in range(8)]
forked = []
for _ in range(8):
    if not (pid := os.fork()):
        work()
        os._exit(0)
    forked.append(pid)
assert not any(each.wait() for each in fresh) and not any(os.waitpid(pid, 0)[1] for pid in forked)
