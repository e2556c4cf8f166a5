import random
import signal
import sys
import time

from spending import spend

import agenthood


def plain(number, frame):
    raise TimeoutError


def deletes_its_arguments(number, frame):
    del number, frame
    raise ValueError


def removes_itself(*given):
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    raise RuntimeError


handler = globals()[sys.argv[1]]
rng, reached = random.Random(1), 0
page = agenthood.tool(name="page")(lambda n: [{"line": f"{n} of {at}"} for at in range(300)])
text = agenthood.tool(name="text")(lambda n: f"{n} words " * 15_000)
with agenthood.run("first"):
    spend()
for number in range(120):
    signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.00001, 0.02 if number % 3 == 0 else 0.001))
        with agenthood.run("job"):
            page(number), text(number), spend()
        time.sleep(2)
    except (TimeoutError, ValueError, RuntimeError):
        reached += 1
print(reached)
