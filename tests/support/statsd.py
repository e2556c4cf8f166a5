"""Etsy's statsd, on loopback."""

import json
import re
import socket
import subprocess

from tests.support.receivers import free_port, wait_for
from tests.support.sandbox import program


def etsy_statsd(box):
    """Its port, and a function that reads its counters."""
    port, management = free_port(socket.SOCK_DGRAM), free_port()
    settings = {"address": "127.0.0.1", "port": port, "mgmt_address": "127.0.0.1", "mgmt_port": management}
    settings |= {"flushInterval": 10**7, "backends": ["./backends/console"]}
    (box.work / "statsd.js").write_text(json.dumps(settings))
    box.start(program("statsd"), "statsd.js", stdout=subprocess.DEVNULL)

    def counters():
        with (
            socket.create_connection(("127.0.0.1", management)) as connection,
            connection.makefile() as lines,
        ):
            connection.sendall(b"counters\n")
            text = "".join(iter(lines.readline, "END\n"))
        return {name: float(value) for name, value in re.findall(r"'(.+)': ([\d.e-]+)", text)}

    wait_for(counters)
    return port, counters
