import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import agenthood


@agenthood.tool
def square(number):
    return number * number


@agenthood.member("worker")
def job(number):
    return square(number)


if __name__ == "__main__":
    square(1)
    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(2) as pool:  # ends its workers with SIGTERM
        print(sum(pool.map(job, range(10))), sum(pool.map(square, range(10))))
    with ProcessPoolExecutor(2, context) as pool:
        print(sum(pool.map(job, range(10))), sum(pool.map(square, range(10))))
