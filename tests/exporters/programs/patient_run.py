"""A run whose sender waits as long as a busy machine needs."""

import agenthood
from agenthood_exporters import sender

sender.PATIENCE = sender.MAX_WAIT = 120


def run():
    with agenthood.run("m"):
        agenthood.tool(len)("x")


if __name__ == "__main__":
    run()
