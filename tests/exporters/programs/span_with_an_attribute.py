from opentelemetry import trace

import agenthood


@agenthood.tool
def query():
    print(f"{trace.get_current_span().get_span_context().span_id:016x}")
    trace.get_current_span().set_attribute("rows", 3)


with agenthood.run("a"):
    query()
