import logging
import sys

import agenthood

logging.basicConfig(level=logging.INFO)
with agenthood.run("a"):
    list(map(agenthood.tool(abs), range(1999)))
sys.exit(7)
