import socket
import sys
import threading
import time

import agenthood
from agenthood.core import process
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
        while answer.is_set() and process.current().exports._statsd._socket._next_lookup == float("inf"):
            time.sleep(0.001)  # until the lookup that this run began has ended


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
