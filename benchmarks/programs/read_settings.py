import time

import msgspec  # noqa: F401 (its import is not what is timed)

from agenthood import config

began = time.process_time()
config.load_checked()
print((time.process_time() - began) * 1000)
