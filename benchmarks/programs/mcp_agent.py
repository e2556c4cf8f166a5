"""An agent's calls, in turns with and without the patch that `instrument()` puts on its client."""

import os
import statistics
import sys
import time

import anyio
from mcp import Client, ClientSession, StdioServerParameters

import agenthood

plain = ClientSession._request_raw
agenthood.instrument()
times = {plain: [], ClientSession._request_raw: []}


async def main(size, *command):
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(os.environ))
    async with Client(server) as client, agenthood.run("agent"):
        for _ in range(200):
            for ClientSession._request_raw, taken in times.items():
                await anyio.sleep(0.002 + int(size) / 1e7)
                began = time.perf_counter()
                await client.call_tool("read", {"size": int(size)})
                taken.append((time.perf_counter() - began) * 1000)


anyio.run(main, *sys.argv[1:])
print(*map(statistics.median, times.values()))
