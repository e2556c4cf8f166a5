"""One run of the named member, with a million tokens of input."""

import sys

import agenthood

with agenthood.run(sys.argv[1]):
    agenthood.record_usage({"model": "nova", "usage": {"prompt_tokens": 1_000_000}})
print("finished")
