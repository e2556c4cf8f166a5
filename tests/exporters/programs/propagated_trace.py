import sys

from opentelemetry import context, propagate

import agenthood

context.attach(propagate.extract({"traceparent": sys.argv[1]}))
with agenthood.run("a"):
    agenthood.tool(propagate.inject)(headers := {})
assert headers == {"traceparent": sys.argv[1]}
