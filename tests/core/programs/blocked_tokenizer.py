import threading

import agenthood
from agenthood.measure import payloads

count, returned = payloads.count_tokens, threading.Event()


def blocked(*arguments):
    assert threading.current_thread() is not threading.main_thread() or returned.is_set()
    returned.wait()
    return count(*arguments)


payloads.count_tokens = blocked
with agenthood.run("a"):
    for _ in range(100):
        agenthood.tool(lambda: "text")()
    returned.set()
