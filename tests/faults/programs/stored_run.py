import sys

from storing import run

if "--ingest" in sys.argv:
    from agenthood.core import process

    process.INGEST_AT_BYTES = 0
print(run())
