import sys

if sys.argv[1] == "patched":
    import gevent.monkey

    gevent.monkey.patch_all()
import gevent
import gevent.event
import gevent.pool

import agenthood

size, over = agenthood.tool(len), gevent.event.Event()
with agenthood.run("parent"):
    gevent.pool.Pool(2).map(size, "ab")
    late = gevent.spawn(lambda: over.wait() and size("c"))
over.set()
late.get()
