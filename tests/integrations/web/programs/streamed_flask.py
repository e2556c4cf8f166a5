import flask
from spending import pieces

import agenthood

app = flask.Flask("t")


@app.get("/a")
@agenthood.member("m")
def a():
    return flask.Response(flask.stream_with_context(pieces()))


@app.get("/b")
@agenthood.member("m")
def b():
    return flask.Response(pieces()), 201


print(*(app.test_client().get(path).text for path in ("/a", "/b")))
