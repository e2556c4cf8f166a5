import sys
import threading

import agenthood

agenthood.tool(len)("recorded before there is a provider")
agenthood.flush()
from opentelemetry import trace
from own_tracer import install_tracer

tracer = install_tracer(sys.argv[1])


@agenthood.tool
def query():
    trace.get_current_span().set_attribute("rows", 3)
    tracer.start_span("select").end()


@agenthood.tool
def pages():
    with tracer.start_as_current_span("cursor"):
        yield 1
        tracer.start_span("fetch").end()


with tracer.start_as_current_span("request"), agenthood.run("a"):
    query()
    for _ in pages():
        tracer.start_span("render").end()
    thread = threading.Thread(target=agenthood.tool(abs), args=[1])
    thread.start(), thread.join()
agenthood.tool(repr)("the last call before exit")
