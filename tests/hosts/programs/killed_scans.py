"""Scan with many commits, in a fork for each line of input, so that a kill lands in the scan itself.

A line has the bytes per worker and the milliseconds to the kill. The answer is the exit code.
"""

import os
import sys
import time

from agenthood import config
from agenthood.hosts.logs import rows, scan, workers
from agenthood.measure.prices import catalog  # noqa: F401 (loaded once, before the forks)
from agenthood.reports.stores.logs import open_logs
from agenthood.store.query import Query

scan.COMMIT_SECONDS, rows._BATCH_ROWS = 0, 50
for line in sys.stdin:
    workers.BYTES_PER_WORKER, delay = map(int, line.split())
    if (child := os.fork()) == 0:
        with open_logs(config.load(), Query()):
            os._exit(0)
    if delay:
        time.sleep(delay / 1000)
        os.kill(child, 9)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
