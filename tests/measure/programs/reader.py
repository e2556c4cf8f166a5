import sys

import agenthood


@agenthood.tool
def read():
    text = sys.argv[2] * int(sys.argv[3])
    return {"text": text} if sys.argv[4:] else text


with agenthood.run("reader"):
    agenthood.record_usage({"model": sys.argv[1], "usage": {"input_tokens": 1, "output_tokens": 1}})
    for _ in range(25):
        read()
