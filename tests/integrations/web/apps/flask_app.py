"""A Flask agent. It knows nothing of agenthood unless `EDITED` is set."""

import os
import time

from flask import Flask, Response, send_file
from openai import OpenAI

app, client = Flask(__name__), OpenAI(max_retries=0)
if os.environ.get("EDITED") == "middleware":
    import agenthood

    agenthood.instrument()
    app.wsgi_app = agenthood.WSGIMiddleware(
        app.wsgi_app, "api", lambda environ: {"tenant": environ["QUERY_STRING"]}
    )


def ask():
    reply = client.chat.completions.create(model="nova", messages=[{"role": "user", "content": "hi"}])
    return reply.choices[0].message.content


@app.get("/health")
def health():
    return send_file(__file__)


@app.get("/ask")
def twice():
    return [ask(), ask()]


@app.get("/stream")
def stream():
    def pieces():
        yield "first\n"
        yield ask()

    return Response(pieces())


@app.get("/status")
def status():
    return ask(), 503


@app.get("/raise")
def fail():
    raise KeyError(ask())


@app.get("/endless")
def endless():
    def forever(said):
        while True:
            yield said
            time.sleep(0.02)

    return Response(forever(ask()))
