import json

from http_ways import URL, WAYS
from question import ASK

for _ in range(2):
    list(WAYS["httpx stream"](URL, json.dumps(ASK)))
