"""A small parent, since a child's peak memory starts from that of whoever forked it."""

import os
import subprocess
import sys
import time

started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])  # a Popen that is dropped reaps a child that has ended already
_, status, used = os.wait4(child.pid, 0)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print("", time.perf_counter() - started, used.ru_utime + used.ru_stime, megabytes)
sys.exit(status != 0)
