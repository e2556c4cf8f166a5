"""Posts each [member, path, body, headers] in a run of its own, and prints what each run's cost is."""

import json
import os
import sys

import httpx2

import agenthood

bases = {}
for member, path, body, headers in json.loads(sys.argv[1]):
    with agenthood.run(member) as run:
        httpx2.post(os.environ["ANTHROPIC_BASE_URL"] + path, json=body, headers=headers)
    bases[member] = run.cost_basis
print(json.dumps(bases))
