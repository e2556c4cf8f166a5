import os
import threading
from types import SimpleNamespace

import agenthood
from agenthood.core import context


def hold():
    holding.set()
    forked.wait()
    return ()


holding, forked = threading.Event(), threading.Event()
with agenthood.run("parent"):
    pass
context.current().buffer.submit(SimpleNamespace(weight=0, records=hold))
holding.wait()
if not (pid := os.fork()):
    agenthood.tool(len)("x")
    with agenthood.run("child"):
        agenthood.tool(len)("x")
    agenthood.flush()
    os._exit(0)
forked.set()
assert os.waitpid(pid, 0)[1] == 0
