import flask
from spending import pieces

import agenthood

app = flask.Flask("t")
app.get("/a", endpoint="a")(agenthood.member("m")(lambda: pieces()))
app.get("/b", endpoint="b")(agenthood.member("m")(lambda: (pieces(), {"Content-Type": "text/csv"})))
print(*(app.test_client().get(path).text for path in ("/a", "/b")))
