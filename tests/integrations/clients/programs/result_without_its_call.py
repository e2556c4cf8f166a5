from question import HELLO
from tool_loop import step

step(step(HELLO)[-1:])
