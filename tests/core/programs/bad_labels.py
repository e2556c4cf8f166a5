from spending import spend

import agenthood

with agenthood.run("a", labels={"model": "x", "user id": "secret", "plan": object(), "ok": 1}):
    spend()
with agenthood.run("b", labels="tenant=acme"):
    pass
