from question import HELLO
from tool_loop import step

import agenthood

poll = agenthood.tool(name="poll")(lambda job: "pending")
with agenthood.run("asks"):
    history = step(HELLO)
    with agenthood.run("inner"):
        poll(7)
    history = step(history)
    poll(7)
with agenthood.run("goes on"):
    step(history)
