import logging
import os
import sys

import agenthood

logging.basicConfig(level=logging.INFO)
variables = dict(os.environ)
with agenthood.run(sys.argv[1] if sys.argv[1:] else "the-scribe"):
    agenthood.tool(name="search")(lambda: "two words")()
assert dict(os.environ) == variables
