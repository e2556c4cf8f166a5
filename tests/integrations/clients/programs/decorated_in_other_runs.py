import time

from tool_loop import talk

import agenthood

poll = agenthood.tool(name="poll")(lambda job: "pending")
with agenthood.run("a"):
    poll(7)
with agenthood.run("b"):
    talk()
with agenthood.run("earlier"):
    poll(7)
    time.sleep(0.002)
    talk()
