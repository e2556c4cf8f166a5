"""A call whose attempts time out, one whose retry succeeds, and one that never connects."""

import socket
from contextlib import suppress

import openai

import agenthood

with socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
    for member, address in (("late", None), ("retried", None), ("refused", nowhere)):
        client = openai.OpenAI(base_url=address, timeout=0.5, max_retries=2 if member != "refused" else 0)
        with agenthood.run(member) as run:
            with suppress(openai.APIConnectionError):
                client.chat.completions.create(model="nova", messages=[{"role": "user", "content": "Hi"}])
            print(member, run.cost_complete)
