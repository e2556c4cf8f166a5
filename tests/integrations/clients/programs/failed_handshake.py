"""Speaks TLS to a server that does not, so that no request is ever sent."""

import json
import os
import urllib.request
from contextlib import suppress

import urllib3

import agenthood

url = os.environ["ANTHROPIC_BASE_URL"].replace("http:", "https:") + "/v1/chat/completions"
body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}]}).encode()
with agenthood.run("urllib3"), suppress(urllib3.exceptions.HTTPError):
    urllib3.request("POST", url, body=body, retries=0, timeout=0.5)
with agenthood.run("urllib"), suppress(OSError):
    urllib.request.urlopen(url, body, timeout=0.5)
