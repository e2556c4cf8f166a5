import sys

from question import HELLO
from tool_loop import step

import agenthood

history = step(HELLO)
agenthood.tool(name="fetch")(lambda job: sys.argv[2])(int(sys.argv[1]))
step(history)
