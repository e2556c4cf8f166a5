from spending import echo, spend

import agenthood


@agenthood.member("inner", labels={"step": 2})
def inner():
    agenthood.label(tenant="globex", team=None)
    spend()


with agenthood.run("outer", labels={"tenant": "acme"}):
    echo()
    agenthood.label(feature="refunds")
    inner()
    echo()
