"""Unmodified agents on the real frameworks, under `agenthood run`."""

import sys
from pathlib import Path

import pytest

from agenthood import count_tokens
from tests.integrations.clients.formats import Answer
from tests.support.sandbox import ROOT

pytestmark = pytest.mark.extended

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLES = ("openai", "anthropic", "pydantic_ai")


def run(box, agent, *arguments):
    path = (
        ROOT / "examples" / f"{agent}_agent.py" if agent in EXAMPLES else PROGRAMS / f"forecaster_{agent}.py"
    )
    done = box.cli("run", "forecaster", "--", sys.executable, path, *arguments, env={"MODEL": "nova"})
    assert done.stdout == "It is dry.\n"
    (row,) = box.report("status")["rows"]
    return row


@pytest.mark.parametrize("arguments", [[], ["--stream"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("agent", ["openai", "anthropic", "pydantic_ai", "langchain", "agents"])
def test_an_unmodified_agent_gets_a_breakdown(box, provider, collector, udp, agent, arguments):
    box.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    box.env |= {f"AGENTHOOD_METRICS_EXPORT__{key.upper()}": value for key, value in udp.export.items()}
    row = run(box, agent, *arguments)
    figures = ("name", "succeeded", "model_calls", "total_tokens", "cost_usd", "confidence")
    assert [row[key] for key in figures] == ["forecaster", 1, 2, 2040, 0.00116, "host-native"]

    sent, received = (
        count_tokens(text).tokens for text in ('{"city":"Lisbon"}', "It is 18 degrees and dry in Lisbon.")
    )
    (tool,) = row["tools"]
    figures = ("name", "calls", "errors", "input_tokens", "output_tokens")
    assert [tool[key] for key in figures] == ["get_weather", 1, 0, sent, received]
    assert tool["carried_tokens"] >= sent + received  # with their framing
    assert 0 < tool["cost_usd"] < row["cost_usd"]
    assert [
        call["name"] for call in box.steps("call", "tool_defs", "hook") if call["scope"] == "tool_defs"
    ] == ["get_weather"]

    root, *rest = sorted(collector.spans(), key=lambda span: (span.parent, span.name))
    assert [(span.name, span.parent) for span in rest] == [
        (name, root.id) for name in ("chat nova", "chat nova", "execute_tool get_weather")
    ]
    assert udp.sums()["agenthood.tokens_total"] == 2040
    assert b"Lisbon" not in box.stored_bytes() + b"".join(collector.bodies) + "".join(udp.packets()).encode()


@pytest.mark.parametrize(
    ("agent", "arguments"),
    [
        ("agents", {"city": "Atlantis"}),
        ("pydantic_ai_chat", {"city": "Atlantis"}),
        ("langchain", {"town": 1}),
    ],
)
def test_a_failure_that_a_framework_reports_to_the_model(box, provider, agent, arguments):
    provider.script += [Answer(calls=[("call_1", "get_weather", arguments)]), Answer()]
    (tool,) = run(box, agent)["tools"]
    assert (tool["calls"], tool["errors"]) == (1, 1)
    assert b"SECRET" not in box.stored_bytes()
