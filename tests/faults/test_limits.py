"""Each program runs under a cap on memory and on CPU time."""

from pathlib import Path

import pytest

from agenthood_exporters.counters import MAX_ROWS

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"


def test_a_hundred_thousand_tool_names(box):
    box.python(PROGRAMS / "many_tool_names.py")
    calls = {
        name: value for name, value in box.metrics().items() if name.startswith("agenthood_tool_calls_total")
    }
    assert (len(calls), sum(calls.values())) == (MAX_ROWS + 1, 100_000)
    assert (
        calls['agenthood_tool_calls_total{member="a",seen_by="agent",server="",tool="other"}']
        == 100_000 - MAX_ROWS
    )
    assert len({call["name"] for call in box.steps("call")}) == 100_000


@pytest.mark.parametrize(("result", "size"), [("text", 10**8), ("dict", 10**8 + 11), ("bytes", 10**8)])
def test_results_of_a_hundred_megabytes_are_labelled_estimates(box, result, size):
    box.python(PROGRAMS / "huge_results.py", result)
    assert [(call["output_bytes"], call["confidence"]) for call in box.steps("call")] == [
        (size, "heuristic")
    ] * 8


def test_json_nested_ten_thousand_deep(box):
    box.python(PROGRAMS / "deep_json.py")
    assert box.steps("call")[0]["output_bytes"] == 60_001


def test_a_burst_loses_no_count_and_no_span(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(PROGRAMS / "burst_of_calls.py")
    (tool,) = box.report("status")["rows"][0]["tools"]
    assert (tool["calls"], tool["output_tokens"]) == (20_000, 20_000 * 20_002)
    assert udp.sums()["agenthood.tool.calls|#member:a,tool:page,seen_by:agent"] == 20_000
    assert len(collector.spans()) == 20_001
