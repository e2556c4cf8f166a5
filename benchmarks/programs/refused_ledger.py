import time

import agenthood


def runs(count):
    started = time.process_time()
    for _ in range(count):
        with agenthood.run("a"):
            pass
    return time.process_time() - started


_, first, _, last = runs(100), runs(1000), runs(5400), runs(1000)
print(last / first)
