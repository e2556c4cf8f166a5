import contextlib
import sys
import time

import agenthood


@agenthood.tool
def read(name):
    return open(name, encoding="utf-8").read()


for number in range(int(sys.argv[1])):
    with contextlib.suppress(KeyError), agenthood.run("the-scribe"):
        read(sys.argv[2])
        agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 7, "completion_tokens": 1}})
        if number % 10 == 9:
            raise KeyError
    time.sleep(0.01)  # paced, as UDP needs
