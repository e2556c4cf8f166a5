import sys

from question import HELLO
from tool_loop import step, talk

history = step(talk(result=" word" * 995) + HELLO)
step(HELLO + history[3:] + HELLO if "--trim" in sys.argv else history + HELLO)
