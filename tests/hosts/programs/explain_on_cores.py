"""`agenthood explain` in small batches, on the given number of cores."""

import os
import sys

from agenthood.cli.app import run
from agenthood.reports import explain_replay

os.cpu_count = lambda: int(sys.argv[1])
explain_replay.REQUESTS_PER_WORKER, explain_replay.REQUESTS_IN_MEMORY = 50, 600
run(["explain", "--json"])
