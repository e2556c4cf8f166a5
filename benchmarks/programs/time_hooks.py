"""Linux hands orphans to a subreaper, which can then wait for the detached processes and read their CPU."""

import ctypes
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
payload, rounds, commands = Path(sys.argv[1]).read_bytes(), int(sys.argv[2]), json.loads(sys.argv[3])
samples = [[] for _ in commands]
for _ in range(rounds):
    for command, taken in zip(commands, samples, strict=True):
        start = time.perf_counter()
        subprocess.run(command, input=payload, capture_output=True, check=True)
        wall, cpu, peak = time.perf_counter() - start, 0, 0
        try:
            while used := os.wait3(0)[2]:
                cpu, peak = cpu + used.ru_utime + used.ru_stime, max(peak, used.ru_maxrss)
        except ChildProcessError:
            taken.append([wall * 1000, cpu * 1000, peak / 1024])
print(json.dumps(samples))
