"""A run whose process ends before it does."""

import os

import agenthood

with agenthood.run("killed"):
    agenthood.flush()
    os._exit(0)
