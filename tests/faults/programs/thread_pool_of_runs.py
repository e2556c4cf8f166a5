from concurrent.futures import ThreadPoolExecutor

import agenthood

size = agenthood.tool(len)


def job(number):
    with agenthood.run(f"m{number % 2}"):
        return size("x" * number) + size("y")


with ThreadPoolExecutor(16) as pool:
    assert sum(pool.map(job, range(1000))) == 500_500
