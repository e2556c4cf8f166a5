"""A run in which nothing happens. The arguments name modules that it must not load."""

import sys

import agenthood

with agenthood.run("m"):
    pass
assert not set(sys.argv[1:]) & set(sys.modules)
