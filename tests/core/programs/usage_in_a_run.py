import json
import sys

import agenthood

with agenthood.run("a") as run:
    agenthood.record_usage(json.loads(sys.argv[1]))
print(run.model_calls, run.cost_usd)
