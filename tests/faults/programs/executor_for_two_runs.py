import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import agenthood


@agenthood.tool
def square(number):
    return number * number


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[1])) as pool:
        for name in "ab":
            with agenthood.run(name, labels={"tenant": name}):
                assert list(pool.map(square, [2, 3])) == [4, 9]
        pool.submit(square, 4).result()
