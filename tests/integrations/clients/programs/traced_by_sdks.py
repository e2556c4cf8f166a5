from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from question import ASK

import agenthood

application = TracerProvider()
application.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(application)


import anthropic
import openai
import pydantic_ai

anthropic.Anthropic().messages.create(**ASK, max_tokens=9)
with agenthood.run("traced"):
    list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
    anthropic.Anthropic(open_telemetry=False).messages.create(**ASK, max_tokens=9)
    openai.OpenAI().chat.completions.create(**ASK)
    pydantic_ai.Agent.instrument_all()
    pydantic_ai.Agent("openai-chat:nova").run_sync("hello")
