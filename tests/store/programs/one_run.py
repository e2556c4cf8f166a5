"""One empty run of the named member."""

import sys

import agenthood

with agenthood.run(sys.argv[1]):
    pass
