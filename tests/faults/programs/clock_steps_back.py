import itertools
import time

moments = itertools.count(time.time_ns(), -3600 * 10**9)
time.time_ns = lambda: next(moments)

from storing import home, run

from agenthood.store.ledger.opening import ingest_if_free

for _ in range(5):
    run()
    ingest_if_free(home)
