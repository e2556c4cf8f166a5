"""Runs the named case, in which one reply comes by more than once, or two calls look like one."""

import json
import os
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import requests

import agenthood

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
ASK = {"model": "nova", "messages": [{"role": "user", "content": "hello"}]}


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(httpx2.post(URL, json={**asked, "user": "gateway"}).json()).encode()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))


def gateway():
    server = HTTPServer(("127.0.0.1", 0), Gateway)
    threading.Thread(target=server.handle_request).start()
    httpx2.post(f"http://127.0.0.1:{server.server_port}/v1/chat/completions", json=ASK)


def same_id_from_a_server():
    for _ in range(3):
        httpx2.post(URL, json=ASK)


def replayed(library="requests"):
    import httpx
    import vcr

    for _ in range(3):
        with vcr.use_cassette("cassette.yaml"):
            {"requests": requests, "httpx": httpx}[library].post(URL, json=ASK).json()


def usage_after_the_loop():
    with agenthood.run("a"):
        for usage in [httpx2.post(URL, json=ASK).json()["usage"] for _ in range(3)]:
            agenthood.record_usage(usage)


def same_prompt_from_two_tenants():
    for tenant in "ab":
        agenthood.label(tenant=tenant)
        with suppress(httpx2.HTTPError):
            httpx2.post(URL, json=ASK)


globals()[sys.argv[1]](*sys.argv[2:])
