import json
import sys

import agenthood

with agenthood.run("a"):
    agenthood.record_usage(json.loads(sys.argv[1]), provider="anthropic", model="nova")
