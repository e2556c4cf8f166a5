import time

from agenthood import config
from agenthood.reports import metrics

settings, times = config.load(), []
for _ in range(20):
    started = time.perf_counter()
    metrics.snapshot(settings)
    times.append(time.perf_counter() - started)
print(sorted(times)[10])
