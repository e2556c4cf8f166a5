from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import reference

PROGRAMS = Path(__file__).parent / "programs"
TRACE, PARENT = "ab" * 16, "cd" * 8
RUN = PROGRAMS / "review.py"


def tree(collector):
    spans = collector.spans()
    names = {span.id: span.name for span in spans}
    return sorted((span.name, names.get(span.parent, span.parent)) for span in spans)


def test_the_private_provider_sends_the_tree_and_leaves_the_global_one_alone(box, collector):
    box.python(
        PROGRAMS / "review_without_a_global_provider.py",
        env={
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "dd-otlp-source=llmobs",
            "OTEL_SERVICE_NAME": "bots",
            "TRACEPARENT": f"00-{TRACE}-{PARENT}-01",
        },
    )
    assert tree(collector) == [
        ("execute_tool search", "invoke_agent reviewer"),
        ("invoke_agent reviewer", PARENT),
    ]
    tool, run = collector.spans()
    assert tool.attributes == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "search",
        "agenthood.tool.input_tokens": reference.tokens('{"query":"flaky"}'),
        "agenthood.tool.output_tokens": 3,
        "agenthood.tool.input_bytes": 17,
        "agenthood.tool.output_bytes": 17,
        "agenthood.tokens.confidence": "tokenizer-approx",
    }
    assert (tool.trace, tool.resource["service.name"], tool.raw.status.code) == (TRACE, "bots", 0)
    assert run.raw.start_time_unix_nano <= tool.raw.start_time_unix_nano
    assert tool.raw.end_time_unix_nano <= run.raw.end_time_unix_nano
    assert {(path, headers["dd-otlp-source"]) for path, headers in collector.requests} == {
        ("/v1/traces", "llmobs"),
        ("/v1/metrics", "llmobs"),
    }


def test_an_unsampled_parent_suppresses_spans_and_not_counts(box, collector):
    box.python(
        RUN, env={"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "TRACEPARENT": f"00-{TRACE}-{PARENT}-00"}
    )
    assert (collector.spans(), len(box.steps("call", "tool_defs", "hook"))) == ([], 1)


def test_the_standard_sampler_variables_apply_and_the_programs_random_state_is_left_alone(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(
        PROGRAMS / "seeded_random.py",
        env={"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"},
    )
    assert 300 < len({span.trace for span in collector.spans()}) < 700


def test_a_tool_inside_a_tool_nests(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(PROGRAMS / "nested_tools.py")
    assert tree(collector) == [("execute_tool abs", "execute_tool outer"), ("execute_tool outer", "")]


def test_spans_of_a_tools_own_code_nest_under_it(box, collector):
    done = box.python(PROGRAMS / "spans_inside_tools.py", collector.url)
    assert done.stderr == ""
    assert tree(collector) == [
        ("cursor", "execute_tool pages"),
        ("execute_tool abs", "invoke_agent a"),
        ("execute_tool pages", "invoke_agent a"),
        ("execute_tool query", "invoke_agent a"),
        ("execute_tool repr", ""),
        ("fetch", "cursor"),
        ("invoke_agent a", "request"),
        ("render", "invoke_agent a"),
        ("request", ""),
        ("select", "execute_tool query"),
    ]
    (query,) = [span for span in collector.spans() if span.name == "execute_tool query"]
    assert (query.attributes["rows"], query.attributes["agenthood.tool.output_bytes"]) == (3, 4)


def test_without_any_provider_an_incoming_trace_still_propagates(box):
    box.python(PROGRAMS / "propagated_trace.py", f"00-{TRACE}-{PARENT}-01")


@pytest.mark.extended
def test_grpc(box):
    import grpc
    from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

    class Service(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            names.extend(span.name for span in request.resource_spans[0].scope_spans[0].spans)
            return trace_service_pb2.ExportTraceServiceResponse()

    class Metrics(metrics_service_pb2_grpc.MetricsServiceServicer):
        def Export(self, request, context):
            metrics.extend(metric.name for metric in request.resource_metrics[0].scope_metrics[0].metrics)
            metrics.append(dict(context.invocation_metadata())["api-key"])
            return metrics_service_pb2.ExportMetricsServiceResponse()

    names, metrics, server = [], [], grpc.server(ThreadPoolExecutor(1))
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(Metrics(), server)
    box.env["OTEL_EXPORTER_OTLP_HEADERS"] = "Api-Key=k"
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Service(), server)
    url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        box.python(RUN, env={"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"})
    finally:
        server.stop(0).wait()
    assert names == ["execute_tool search", "invoke_agent reviewer"]
    assert {"agenthood.member.invocations", "k"} <= set(metrics)


def test_labels_are_on_every_span_and_a_run_has_its_nested_runs_cost(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(PROGRAMS / "labelled_runs.py")
    spans = [span.attributes for span in collector.spans()]
    assert [span["agenthood.label.tenant"] for span in spans] == ["acme"] * 5
    assert sorted(span["agenthood.run.cost_usd"] for span in spans if "gen_ai.agent.name" in span) == [
        0.0035,
        0.007,
    ]
    for key in ("agenthood.cost_usd", "gen_ai.usage.cost", "operation.cost"):
        assert sum(span.get(key, 0) for span in spans) == 0.007


def test_a_private_span_keeps_its_ids_when_code_adds_to_it(box, collector):
    box.configure(otel={"endpoint": collector.url})
    done = box.python(PROGRAMS / "span_with_an_attribute.py")
    tool, run = collector.spans()
    assert (tool.id, tool.attributes["rows"], tool.parent, tool.trace) == (
        done.stdout.strip(),
        3,
        run.id,
        run.trace,
    )
