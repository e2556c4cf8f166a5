"""Send each recorded exchange through httpx, as a run that is named by its line."""

import json
import lzma
import sys
from base64 import b64decode

import httpx

import agenthood

agenthood.instrument()
with lzma.open(sys.argv[1]) as lines:
    for number, exchange in enumerate(map(json.loads, lines)):
        reply = httpx.Response(200, headers=exchange["reply_headers"], content=b64decode(exchange["reply"]))
        transport = httpx.MockTransport(lambda _, reply=reply: reply)
        with agenthood.run(str(number)), httpx.Client(transport=transport) as client:
            body, headers = b64decode(exchange["request"]), exchange["request_headers"]
            client.request(exchange["method"], exchange["url"], content=body, headers=headers)
