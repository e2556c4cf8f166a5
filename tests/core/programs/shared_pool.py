import threading
from concurrent.futures import ThreadPoolExecutor

from echoing import echo

import agenthood

pool, together = ThreadPoolExecutor(2), threading.Barrier(2)


def work(name, calls):
    with agenthood.run(name):
        together.wait()
        list(pool.map(echo, "x" * calls))
        thread = threading.Thread(target=echo, args=["y"])
        thread.start(), thread.join()


threads = [threading.Thread(target=work, args=each) for each in (("a", 10), ("b", 20))]
[thread.start() for thread in threads], [thread.join() for thread in threads]
pool.submit(echo, "z").result()
