"""`agenthood explain` in small batches, on the given number of cores."""

import os
import sys

from agenthood.cli.app import run
from agenthood.reports.stores import logs

os.cpu_count = lambda: int(sys.argv[1])
logs.REQUESTS_PER_WORKER, logs.REQUESTS_IN_MEMORY = 50, 600
run(["explain", "--json"])
