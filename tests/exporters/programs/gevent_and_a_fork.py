import sys

from patient_run import run

import agenthood

if "--run-first" in sys.argv:
    run()
    agenthood.flush()
from gevent import monkey

monkey.patch_all()
import os

import gevent

gevent.joinall([gevent.spawn(run) for _ in range(5)])
if not (pid := os.fork()):
    run()
    gevent.sleep(1.2)
    os._exit(0)
os.waitpid(pid, 0)
