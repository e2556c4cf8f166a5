import flask
from spending import spend

import agenthood

app = flask.Flask("t")
app.get("/")(spend)
app.wsgi_app = agenthood.WSGIMiddleware(app.wsgi_app, labels=lambda environ: {"user": environ["MISSING"]})
print(app.test_client().get("/").text)
