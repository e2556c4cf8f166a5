"""The server that the first argument names, as a URL or a command.

Servers get the home, and none of the agent's other variables.
"""

import json
import os
import sys

target = json.loads(sys.argv[1])
stdio = None
if isinstance(target, list):
    names = ("AGENTHOOD_HOME", "AGENTHOOD_DEBUG", "NOT_INSTRUMENTED")
    env = {name: os.environ[name] for name in names if name in os.environ}
    stdio = {"command": target[0], "args": target[1:], "env": env}
