import sys


def watch(event, arguments):
    if event.startswith(("socket.connect", "socket.send", "socket.geta", "socket.gethostby")):
        print(event)
        raise PermissionError


sys.addaudithook(watch)
import private_work  # noqa: F401 (it runs as it is imported)

import agenthood

assert agenthood.count_tokens("hi").tokens == 1
