import openai
from question import HELLO
from tool_loop import step

history = step(HELLO)
try:
    step(history)
except openai.InternalServerError:
    step(history)
    step(history)
