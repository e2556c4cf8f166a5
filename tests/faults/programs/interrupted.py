import atexit

from spending import spend

import agenthood

atexit.register(print, "handler")
left_open = open("left-open", "w")  # noqa: SIM115
left_open.write("kept")
print("output")
agenthood.tool(len)("x"), spend()
raise KeyboardInterrupt
