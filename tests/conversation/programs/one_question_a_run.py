"""Eight runs with one system prompt, which is cached if the member is `after`."""

import sys

import httpx2
from made_up_agent import MODEL, SYSTEM
from made_up_model import MadeUpModel

import agenthood

agenthood.instrument()
system = {"type": "text", "text": SYSTEM * 3}
system |= {"cache_control": {"type": "ephemeral"}} if sys.argv[1] == "after" else {}
with MadeUpModel([]) as model:
    for number in range(8):
        with agenthood.run(sys.argv[1]):
            messages = [{"role": "user", "content": f"Question {number}"}]
            body = {"model": MODEL, "max_tokens": 99, "system": [system], "messages": messages}
            httpx2.post(f"{model.url}/v1/messages", json=body)
