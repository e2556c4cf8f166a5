import json

import httpx2
import openai
from question import HELLO

import agenthood


def answer(request):
    usage = {"prompt_tokens": 1000000, "completion_tokens": 0}
    model = json.loads(request.content)["model"]
    return httpx2.Response(200, json={"model": model, "choices": [], "usage": usage})


offline = httpx2.Client(transport=httpx2.MockTransport(answer))
for member, url, model in [
    ("a", "https://api.openai.com/v1", "gpt-4o"),
    ("b", "https://api.groq.com/openai/v1", "llama-3.3-70b-versatile"),
    ("c", "http://localhost:11434/v1", "gpt-oss:20b"),
    ("d", "https://user:SECRET@gateway.example/SECRET/v1", "gpt-4o"),
    ("e", "http://openai:8000/v1", "llama-3.3-70b-versatile"),
    ("f", "http://127.0.0.1:8080/v1", "/home/SECRET/models/smol.gguf"),
]:
    with agenthood.run(member):
        client = openai.OpenAI(base_url=url, http_client=offline)
        client.chat.completions.create(model=model, messages=HELLO)
