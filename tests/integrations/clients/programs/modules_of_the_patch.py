import sys

import agenthood  # noqa: F401

before = set(sys.modules)
from agenthood.integrations.clients.instrument import patch_libraries

patch_libraries()
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
