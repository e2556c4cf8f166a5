"""A run with one tool call, for the programs that have trouble with storage."""

import os

import agenthood

size, home = agenthood.tool(len), os.environ["AGENTHOOD_HOME"]


def run():
    with agenthood.run("a"):
        return size("xy")
