import sys

from caps import cap_memory_and_cpu

import agenthood

cap_memory_and_cpu()
FORMS = {"text": lambda text: text, "dict": lambda text: {"text": text}, "bytes": str.encode}


@agenthood.tool
def dump(number):
    text = f"{number} is" * 25_000_000
    return FORMS[sys.argv[1]](text)


for number in range(8):
    dump(number)
