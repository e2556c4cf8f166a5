import os
import time

from spending import size, spend

spend(), size("x")
time.sleep(0.2)
children = []
for _ in range(8):
    time.sleep(0.04)
    if not (pid := os.fork()):
        spend(), size("y")
        os._exit(0)
    children.append(pid)
assert not any(os.waitpid(pid, 0)[1] for pid in children)
