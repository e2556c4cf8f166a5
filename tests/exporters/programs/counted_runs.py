"""Takes the number of runs, of which every fifth fails, and the options that the code names."""

import contextlib
import os
import sys

import agenthood
from agenthood_exporters import sender

sender.PATIENCE = sender.MAX_WAIT = 120  # a busy machine is no dead collector
if "--own-provider" in sys.argv:
    from opentelemetry import metrics
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource

    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    metrics.set_meter_provider(MeterProvider([reader], Resource({"service.name": "theirs"})))

usage = {"prompt_tokens": 1001, "completion_tokens": 7}
usage["prompt_tokens_details"] = {"cached_tokens": 400}
for number in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    with contextlib.suppress(KeyError), agenthood.run("m", labels={"tenant": f"t{number % 2}"}):
        agenthood.record_usage({"model": "gpt-4o", "usage": usage})
        agenthood.tool(name="search")(lambda: "two words")()
        if number % 5 == 4:
            raise KeyError
        if "--flush" in sys.argv:
            agenthood.flush()
if "--fork" in sys.argv:
    if not (pid := os.fork()):
        with agenthood.run("child"):
            pass
        os._exit(0)
    os.waitpid(pid, 0)
