"""`agenthood doctor`, with each contact that it makes named on stderr."""

import sys

from agenthood.cli.app import run

sys.addaudithook(
    lambda event, _: (
        event in ("socket.connect", "socket.sendto", "socket.getaddrinfo")
        and print("contact", event, file=sys.stderr)
    )
)
run(["doctor"])
