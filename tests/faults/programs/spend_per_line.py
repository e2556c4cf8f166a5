import sys

from spending import size, spend

import agenthood

with agenthood.run("loop"):
    for line in sys.stdin:
        spend(), size(line)
