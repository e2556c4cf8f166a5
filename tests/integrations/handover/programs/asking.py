"""A model call through the standard library, which is quick to import."""

import json
import os
from urllib.request import Request, urlopen


def ask(prompt="hello"):
    body = json.dumps({"model": "nova", "messages": [{"role": "user", "content": str(prompt)}]}).encode()
    with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)) as response:
        return json.load(response)["usage"]["total_tokens"]
