import logging
import sys

import agenthood

logging.basicConfig(level=logging.INFO)
for name in sys.stdin:
    with agenthood.run(name.strip()):
        pass
    agenthood.flush()
    print(flush=True)
