import sys

import agenthood  # noqa: F401

before = set(sys.modules)
from agenthood import patches

patches.apply(patches.SERVICES, patches.QUEUES, patches.CLIENTS)
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
