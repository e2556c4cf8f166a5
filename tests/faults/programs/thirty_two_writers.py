import os
import time

import agenthood
from agenthood.measure.tokens import vocabulary

vocabulary.encoding(vocabulary.DEFAULT)
size, children = agenthood.tool(len), []
for _ in range(32):
    if not (pid := os.fork()):
        for _ in range(200):
            with agenthood.run("a"):
                size("x")
                time.sleep(0.005)
        os._exit(0)
    children.append(pid)
assert not any(os.waitpid(pid, 0)[1] for pid in children)
