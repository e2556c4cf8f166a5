import random

import agenthood

random.seed(1)
size = agenthood.tool(len)
with agenthood.run("a"):
    for _ in range(3200):
        size("x")
assert random.random() == random.Random(1).random()
