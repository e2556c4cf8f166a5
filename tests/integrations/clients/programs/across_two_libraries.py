import json
import os

import httpx
import requests
from question import ASK

import agenthood

URL = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"


def through_requests(request):
    return httpx.Response(200, content=requests.post(URL, request.content).content)


def gateway(request):
    forwarded = requests.post(URL, json={**json.loads(request.content), "user": "ann"})
    return httpx.Response(200, json=forwarded.json())


with agenthood.run("gateway"):
    httpx.Client(transport=httpx.MockTransport(gateway)).post(URL, json=ASK)


def screen(request):
    requests.post(URL, json={**ASK, "model": "guard"})


with agenthood.run("crossed"):
    httpx.Client(transport=httpx.MockTransport(through_requests)).post(URL, json=ASK)
with agenthood.run("another call inside"):
    httpx.Client(event_hooks={"request": [screen]}).post(URL, json=ASK)
with agenthood.run("streamed upload"):
    body = json.dumps(ASK).encode()
    httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", content=iter([body]))
