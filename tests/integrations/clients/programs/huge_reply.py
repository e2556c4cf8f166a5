import json
import sys
import tracemalloc
import zlib

from http_ways import URL, WAYS
from question import ASK

import agenthood

list(WAYS["httpx"](URL, json.dumps(ASK).encode()))
agenthood.flush()
for name in sys.argv[1:]:
    tracemalloc.start()
    checksum, unpack = 0, zlib.decompressobj(31).decompress if "raw" in name else bytes
    for piece in WAYS[name](URL, json.dumps(ASK).encode()):
        for at in range(0, len(piece), 4096):
            checksum = zlib.crc32(unpack(piece[at : at + 4096]), checksum)
    agenthood.flush()
    print(checksum, tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
