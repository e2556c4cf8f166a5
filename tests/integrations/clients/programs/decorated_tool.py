from question import HELLO
from tool_loop import step

import agenthood


@agenthood.tool(name="check", server="jobs")
def poll(job):
    return "pending"


history = step(HELLO)
poll(job=7)
step(history)
