import sys

from mcp_answers import answer

for line in sys.stdin.buffer:
    if b'"id"' in line:
        sys.stdout.buffer.write(answer(line) + b"\n")
        sys.stdout.buffer.flush()
