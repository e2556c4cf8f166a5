import tracemalloc

import agenthood

tracemalloc.start()


@agenthood.tool
def tail():
    for number in range(600):
        yield f"{number:03}" + " word" * 200_000


for _ in tail():
    pass
assert tracemalloc.get_traced_memory()[1] < 200_000_000
