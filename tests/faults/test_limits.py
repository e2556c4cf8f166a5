"""Each program runs under a cap on memory and on CPU time."""

import pytest

from agenthood_exporters.counters import MAX_ROWS

CAPPED = """
        import agenthood, resource
        resource.setrlimit(resource.RLIMIT_DATA, (900 * 2**20, 900 * 2**20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
"""


def test_a_hundred_thousand_tool_names(box):
    box.python(f"""{CAPPED}
        with agenthood.run("a"):
            for number in range(100_000):
                agenthood.tool(name=f"tool-{{number}}")(abs)(1)
    """)
    calls = {
        name: value for name, value in box.metrics().items() if name.startswith("agenthood_tool_calls_total")
    }
    assert (len(calls), sum(calls.values())) == (MAX_ROWS + 1, 100_000)
    assert (
        calls['agenthood_tool_calls_total{member="a",seen_by="agent",server="",tool="other"}']
        == 100_000 - MAX_ROWS
    )
    assert len({call["name"] for call in box.steps("call")}) == 100_000


@pytest.mark.parametrize(
    ("result", "size"), [("text", 10**8), ("{'text': text}", 10**8 + 11), ("text.encode()", 10**8)]
)
def test_results_of_a_hundred_megabytes_are_labelled_estimates(box, result, size):
    box.python(f"""{CAPPED}
        @agenthood.tool
        def dump(number):
            text = f"{{number}} is" * 25_000_000
            return {result}
        for number in range(8):
            dump(number)
    """)
    assert [(call["output_bytes"], call["confidence"]) for call in box.steps("call")] == [
        (size, "heuristic")
    ] * 8


def test_json_nested_ten_thousand_deep(box):
    box.python(f"""{CAPPED}
        value = 1
        for _ in range(10_000):
            value = {{"a": value}}
        assert agenthood.tool(lambda value: value)(value) is value
    """)
    assert box.steps("call")[0]["output_bytes"] == 60_001


def test_a_burst_loses_no_count_and_no_span(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(f"""{CAPPED}
        page = agenthood.tool(name="page")(lambda number: "word " * 20_000 + str(number % 10))
        with agenthood.run("a"):
            for number in range(20_000):  # 2 GB in all
                page(number)
    """)
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["calls"], tool["output_tokens"]) == (20_000, 20_000 * 20_002)
    assert udp.sums()["agenthood.tool.calls|#member:a,tool:page,seen_by:agent"] == 20_000
    assert len(collector.spans()) == 20_001
