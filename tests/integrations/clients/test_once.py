"""A call that is seen twice counts once, in the ledger and in a tracing backend."""

import json

from tests.integrations.clients.formats import Answer


def test_instrument_twice_and_after_the_import(box, provider, turns):
    box.python("""
        import agenthood, openai
        client = openai.OpenAI()
        agenthood.instrument()
        agenthood.instrument()
        client.responses.create(model="nova", input="hello")
    """)
    assert len(turns()[""]) == 1


def test_record_usage_stands_back(provider, metered, turns):
    provider.script += [Answer(output=20 + number) for number in range(9)]
    members = metered("""
        import anthropic, openai
        from google import genai
        from langchain_openai import ChatOpenAI
        chat, messages = openai.OpenAI().chat.completions, anthropic.Anthropic().messages
        google = genai.Client()
        def twice():
            response = chat.create(**ASK)
            yield response
            agenthood.flush()
            yield response.model_dump()
        def final():
            with messages.stream(**ASK, max_tokens=9) as stream:
                yield stream.get_final_message()
        ways = {
            "both": twice,
            "usage": lambda: [chat.create(**ASK).usage],
            "raw": lambda: [json.loads(chat.with_raw_response.create(**ASK).text)],
            "chunks": lambda: chat.create(**ASK, stream=True, stream_options={"include_usage": True}),
            "final": final,
            "delta": lambda: (
                e for e in messages.create(**ASK, max_tokens=9, stream=True) if e.type == "message_delta"),
            "gemini": lambda: [google.models.generate_content(model="nova", contents="hi").model_dump()],
            "cumulative": lambda: list(google.models.generate_content_stream(model="nova", contents="hi")),
            "langchain": lambda: [ChatOpenAI(model="nova").invoke("hi")],
        }
        for member, way in ways.items():
            with agenthood.run(member):
                for response in way():
                    agenthood.record_usage(response)
        print(*ways)
    """).split()
    assert {member: len(found) for member, found in turns().items()} == dict.fromkeys(members, 1)


def test_responses_that_merely_share_an_id_all_count(provider, metered, turns):
    provider.script += [Answer(id="mock")] * 2
    metered("""
        import openai
        for _ in range(2):
            response = openai.OpenAI().chat.completions.create(**ASK).model_dump()
            agenthood.record_usage(response)
        agenthood.record_usage({**response, "usage": {"prompt_tokens": 1000, "completion_tokens": 7}})
        agenthood.record_usage({**response, "id": "another"})
    """)
    assert sorted(turn[2] for turn in turns()[""]) == [7, 20, 20, 20]


APPLICATION = """
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
application = TracerProvider()
application.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(application)
"""


def with_usage(collector):
    return [span for span in collector.spans() if "gen_ai.usage.input_tokens" in span.attributes]


def test_a_backend_sees_usage_once(metered, collector, turns):
    parent = f"00-{'ab' * 16}-{'cd' * 8}-01"
    source = """
import anthropic, openai, pydantic_ai
anthropic.Anthropic().messages.create(**ASK, max_tokens=9)
with agenthood.run("traced"):
    list(anthropic.Anthropic().messages.create(**ASK, max_tokens=9, stream=True))
    anthropic.Anthropic(open_telemetry=False).messages.create(**ASK, max_tokens=9)
    openai.OpenAI().chat.completions.create(**ASK)
    pydantic_ai.Agent.instrument_all()
    pydantic_ai.Agent("openai-chat:nova").run_sync("hello")
    """
    metered(APPLICATION + source, env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "TRACEPARENT": parent})
    spans = with_usage(collector)
    scopes = ["agenthood"] * 2 + ["com.anthropic.sdk.python"] * 2 + ["pydantic-ai"]
    assert sorted(span.scope for span in spans) == scopes
    assert {span.attributes["gen_ai.usage.input_tokens"] for span in spans} == {1000}
    assert {span.trace for span in collector.spans()} == {"ab" * 16}
    assert sum(map(len, turns().values())) == 5


def test_without_a_provider_the_span_is_ours(metered, collector):
    source = """
        import anthropic
        with agenthood.run("traced"):
            anthropic.Anthropic().messages.create(**ASK, max_tokens=9)
    """
    metered(source, env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url})
    (span,) = with_usage(collector)
    (run,) = (each for each in collector.spans() if each.name == "invoke_agent traced")
    assert (span.name, span.parent, span.attributes["agenthood.cost_usd"]) == ("chat nova", run.id, 0.00058)
    assert "hello" not in json.dumps(span.attributes)
