import socket
import sys
import threading

import agenthood
from agenthood_exporters import datagrams

datagrams.RETRY = datagrams.REFRESH = 0
answer, port = threading.Event(), None


def lookup(*_, **__):
    answer.wait()
    if port is None:
        raise socket.gaierror
    return [(socket.AF_INET, socket.SOCK_DGRAM, 0, "", ("127.0.0.1", port))]


socket.getaddrinfo = lookup


def runs(name):
    for _ in range(10):
        with agenthood.run(name):
            pass
        for thread in threading.enumerate():
            if answer.is_set() and thread.name == "agenthood-resolver":
                thread.join()


runs("hung")
answer.set()
runs("failing")
with socket.socket(type=socket.SOCK_DGRAM) as old:
    old.bind(("127.0.0.1", 0))
    port = old.getsockname()[1]
    runs("before")
    port = int(sys.argv[1])
    runs("settling")
    runs("moved")
