import multiprocessing.dummy
import sys

import agenthood


@agenthood.tool
def square(number):
    return number * number


if __name__ == "__main__":
    kind = multiprocessing.dummy if sys.argv[1] == "threads" else multiprocessing.get_context(sys.argv[1])
    with agenthood.run("maker"):
        pool = kind.Pool(1)
        pool.starmap(square, [[2]])
    with pool, agenthood.run("user"):
        assert pool.map(square, [2]) == list(pool.imap(square, [2])) == [4]
        assert pool.apply(square, [2]) == pool.apply_async(func=square, args=[2]).get() == 4
