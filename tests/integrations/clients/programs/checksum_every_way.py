import json
import sys
import zlib

from http_ways import URL, WAYS
from question import ASK

import agenthood

for name, way in WAYS.items():
    for case in range(int(sys.argv[1])):
        with agenthood.run(name):
            checksum = 0
            try:
                for piece in way(URL, json.dumps(ASK).encode()):
                    checksum = zlib.crc32(piece, checksum)
            except Exception as error:
                checksum = type(error).__name__
        print(name, case, checksum)
