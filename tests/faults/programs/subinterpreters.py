import concurrent.futures

import agenthood

pool = getattr(concurrent.futures, "InterpreterPoolExecutor", concurrent.futures.ThreadPoolExecutor)
with agenthood.run("a"), pool() as inside:
    print(inside.submit(pow, 2, 10).result())
with pool() as after:
    print(after.submit(pow, 2, 10).result())
