import threading

import agenthood


def refuse(thread):
    raise RuntimeError("can't start new thread")


threading.Thread.start = refuse
agenthood.tool(len)("x")
with agenthood.run("a"):
    agenthood.tool(len)("x")
