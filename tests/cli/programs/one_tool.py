"""A run and a tool, both with the given name."""

import sys

import agenthood

with agenthood.run(sys.argv[1]):
    agenthood.tool(name=sys.argv[1])(abs)(1)
