"""Print the modules of agenthood that importing one of them loads."""

import sys
from importlib import import_module

import_module(sys.argv[1])
print(*sorted(name for name in sys.modules if name.startswith("agenthood")))
