"""The `agenthood` command, with even small logs shared among workers. With DYING set, each quits early."""

import os

from agenthood.__main__ import main
from agenthood.hosts.logs import workers

workers.BYTES_PER_WORKER = 1000
if os.environ.get("DYING"):
    work = workers._work
    os.cpu_count = lambda: 3
    workers._work = lambda task, jobs, *rest: work(task, jobs[:1], *rest)
main()
