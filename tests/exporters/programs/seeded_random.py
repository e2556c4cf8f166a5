import random

import agenthood

random.seed(1)
list(map(agenthood.tool(abs), range(1000)))
agenthood.flush()
assert random.random() == random.Random(1).random()
