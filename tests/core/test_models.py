"""`record_usage`, and what becomes of a model step."""

import pytest

from tests.formats.samples import written
from tests.measure.test_invoices import ADVISOR, claude, tokens
from tests.measure.test_prices import NOVA

MESSAGE = {
    "model": "claude-sonnet-4-5",
    "usage": {
        "input_tokens": 10,
        "cache_read_input_tokens": 800,
        "cache_creation_input_tokens": 190,
        "output_tokens": 5,
    },
}


def test_usage_reaches_every_export_with_its_split(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url}, prices={"nova": NOVA})
    box.python(f"""
        import agenthood
        with agenthood.run("a"):
            agenthood.record_usage({MESSAGE}, provider="anthropic", model="nova")
    """)
    chat, run = collector.spans()
    assert (chat.name, chat.parent) == ("chat nova", run.id)
    assert chat.attributes["gen_ai.usage.input_tokens"] == 1000
    assert chat.attributes["gen_ai.usage.cache_read.input_tokens"] == 800
    assert not [key for key in run.attributes if key.startswith("gen_ai.usage")]
    metrics, sums = box.metrics(), udp.sums()
    for bucket, count in {"input": 10, "cache_read": 800, "cache_write": 190, "output": 5}.items():
        assert (
            metrics[
                f'agenthood_model_tokens_total{{bucket="{bucket}",member="a",model="nova",provider="anthropic"}}'
            ]
            == count
        )
        assert (
            sums[f"agenthood.model.tokens|#member:a,provider:anthropic,model:nova,bucket:{bucket}"] == count
        )
    assert metrics["agenthood_cost_usd_total"] == sums["agenthood.cost_usd_total"] == 0.000705


def test_an_unknown_price_is_never_free(box):
    done = box.python("""
        import agenthood, logging
        logging.basicConfig()
        for _ in range(2):
            agenthood.record_usage({"model": "nova-9", "usage": {"prompt_tokens": 2500}})
    """)
    assert done.stderr.count("no price is known") == 1
    totals = box.report("status")["totals"]
    assert (totals["total_tokens"], totals["cost_usd"], totals["cost_complete"]) == (5000, None, False)
    table = box.cli("status")
    assert "$0" not in table.stdout
    assert table.stderr.count("nova-9") == 1
    assert not [series for series in box.metrics() if "cost_usd" in series]


def test_a_response_without_usage_is_counted_as_a_fault(box):
    box.expect_faults()
    done = box.python("""
        import agenthood
        for junk in (None, "text", {"usage": {"prompt_tokens": -1}}, {"object": "chat.completion.chunk"}):
            agenthood.record_usage(junk)
    """)
    assert done.stderr == ""
    assert box.metrics()['agenthood_telemetry_errors_total{place="record_usage"}'] == 3


def test_every_format_is_recorded(box):
    converse, cohere, ollama = (written(name)[0] for name in ("converse", "cohere", "ollama"))
    profile = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.amazon.nova-pro-v1:0"
    box.python(f"""
        from agenthood import record_usage
        record_usage({converse}, model="{profile}")
        record_usage({cohere}, model="command-a-03-2025")
        record_usage({ollama})
        record_usage({written("responses")[1][-1]}, model="gpt-5")
    """)
    assert [(step["provider"], step["model"], step["cost"]) for step in box.steps("model")] == [
        ("aws", "us.amazon.nova-pro-v1:0", 324_000),
        ("cohere", "command-a-03-2025", 450_000),
        ("ollama", "nova", None),
        ("openai", "gpt-5", 437_500),
    ]
    assert b"123456789012" not in box.stored_bytes()


def test_frameworks_count_the_cache_inside_the_input(box):
    box.python("""
        from agenthood import record_usage
        from langchain_core.messages import AIMessage
        from pydantic_ai.messages import ModelResponse
        from pydantic_ai.usage import RequestUsage
        counts = {"input_tokens": 1000, "output_tokens": 20}
        usage = {**counts, "total_tokens": 1020, "input_token_details": {"cache_read": 900}}
        record_usage(AIMessage("", usage_metadata=usage, response_metadata={"model_name": "gpt-5"}))
        usage = RequestUsage(**counts, cache_read_tokens=900)
        record_usage(ModelResponse([], usage=usage, model_name="gpt-5"))
    """)
    assert [(step["model"], step["cost"]) for step in box.steps("model")] == [("gpt-5", 437_500)] * 2


def test_iterations_are_one_call_under_their_own_models(box, collector):
    box.configure(otel={"endpoint": collector.url})
    response = claude(1000, 100, iterations=[tokens(1000, 100, type="message"), ADVISOR])
    done = box.python(f"""
        import agenthood
        with agenthood.run("a") as run:
            agenthood.record_usage({response})
        print(run.model_calls, run.cost_usd)
    """)
    assert done.stdout.split() == ["1", "0.1545"]
    costs = {step["model"]: step["cost"] for step in box.steps("model")}
    assert costs == {"claude-sonnet-4-6": 4_500_000, "claude-opus-4-6": 150_000_000}
    chat, _ = collector.spans()
    assert (chat.attributes["gen_ai.usage.input_tokens"], chat.attributes["agenthood.cost_usd"]) == (
        21_000,
        0.1545,
    )


def test_a_process_that_is_killed_at_once_has_its_prices(box):
    box.configure(prices={"nova": NOVA}, modelAliases={"prod": "gpt-4o"})
    done = box.python(
        """
        import agenthood, os, sys
        from agenthood.core import worker
        worker.POLL_SECONDS = 600
        for model, charge in (("nova", None), ("prod", None), ("gpt-4o", None), ("gpt-4o", 0.5)):
            agenthood.record_usage({"model": model, "usage": {"prompt_tokens": 1000, "cost": charge}})
        print("genai_prices" in sys.modules, flush=True)
        os.kill(os.getpid(), 9)
        """,
        code=None,
    )
    assert done.stdout.strip() == "False"
    assert [step["cost"] for step in box.steps("model")] == [2_000_000, 2_500_000, 2_500_000, 500_000_000]


def test_a_batch_result_counts_once_at_the_batch_price(box, udp):
    body = {"id": "chatcmpl-1", "model": "gpt-4o", "usage": {"prompt_tokens": 1000}}
    source = f"""
        from agenthood import record_usage
        for key in "aab":
            record_usage({{"custom_id": key, "response": {{"status_code": 200, "body": {body}}}}})
        record_usage({body})
        record_usage({{"custom_id": "c", "response": None, "error": {{"code": "batch_expired"}}}})
    """
    box.configure(metricsExport=udp.export)
    box.python(source)
    assert udp.sums()["agenthood.cost_usd_total"] == 0.0025
    box.python(source)
    assert [step["cost"] for step in box.steps("model")] == [1_250_000] * 2
    assert udp.sums()["agenthood.cost_usd_total"] == 0.0025


def test_the_chunks_of_a_gemini_stream_are_one_call(box):
    box.python("""
        import agenthood
        def chunk(name, output, **candidate):
            usage = {"promptTokenCount": 100, "candidatesTokenCount": output}
            return {"responseId": name, "usageMetadata": usage, "candidates": [candidate]}
        with agenthood.run("a"):
            for output in (1, 5):
                agenthood.record_usage(chunk("whole", output, index=0))
                agenthood.record_usage(chunk("abandoned", output, index=0))
            agenthood.record_usage(chunk("whole", 9, finishReason="STOP"))
    """)
    calls = [(step["output_tokens"], step["input_tokens"], step["partial"]) for step in box.steps("model")]
    assert sorted(calls) == [(5, 100, True), (9, 100, False)]


def test_no_code_of_the_response_runs_but_what_gives_its_usage(box):
    box.python("""
        import agenthood, os, pydantic
        class Response(pydantic.BaseModel):
            model: str
            usage: dict
            def trap(self, *_, **__):
                os._exit(3)
            __getattr__ = __str__ = __repr__ = __iter__ = __eq__ = __bool__ = __len__ = model_dump = trap
            text = property(trap)
        agenthood.record_usage(Response(model="gpt-4o", usage={"input_tokens": 9}))
    """)
    assert [step["input_tokens"] for step in box.steps("model")] == [9]


@pytest.mark.parametrize(
    ("program", "recorded"),
    [
        ("seen('a'); again(id='a')", 0),
        ("seen('a'); again(id='b')", 1),
        ("seen('a'); again(id='a', output=7)", 1),
        ("seen('a'); again(); again()", 1),
        ("with run('x'): seen('a')\nwith run('y'): again(id='a')", 0),
        ("with run('x'): seen('a')\nwith run('y'): again()", 1),
        ("with run('x'):\n with run('y'): seen('a')\n again()", 0),
        ("seen('a'); seen('b', output=7); again()", 1),
        ("seen('a', sent=1); seen('b', output=7, sent=2); again()", 0),
        ("with run('x'): seen('a'); seen('b'); translated('gpt-4o'); translated('gpt-4o')", 0),
        ("with run('x'): seen('a'); seen('b', output=7); translated('gpt-4o'); translated('gpt-4o')", 1),
        ("with run('x'): seen('a'); seen('b', output=7); translated('o3')", 1),
        ("seen('a'); (t := Thread(target=lambda: seen('b', output=7))).start(); t.join(); again()", 0),
        ("seen('a'); record_usage({'id': 'made-up', 'usage': {'input_tokens': 9, 'output_tokens': 2}})", 0),
    ],
)
def test_a_response_is_a_recorded_call_only_by_its_id_or_in_its_turn(box, program, recorded):
    box.python(
        """
import json
from threading import Thread
from agenthood import record_usage, run
from agenthood.formats.openai.chat import Chat
from agenthood.formats.reply import Reply
from agenthood.core import receipts
from agenthood.core.context import current_buffer
def body(id=None, output=2):
    return {"id": id, "model": "gpt-4o", "usage": {"prompt_tokens": 9, "completion_tokens": output}}
def translated(model):
    record_usage({"id": "made-up", "model": model, "usage": {"input_tokens": 9, "output_tokens": 2}})
def seen(*named, sent=0, **more):
    receipts.expect(current_buffer(), reply := Reply(Chat()), sent)
    reply.feed(json.dumps(body(*named, **more)).encode())
    receipts.issue(current_buffer(), reply)
def again(**named):
    record_usage(body(**named))
"""
        + program
    )
    assert len(box.steps("model")) == recorded


@pytest.mark.parametrize("prices", [{}, {"claude-sonnet-4-6": {"input": 10**5, "output": 1}}])
def test_senseless_counts_are_unpriced_and_leave_the_ledger_readable(box, prices):
    box.configure(prices=prices)
    box.python("""
        import agenthood
        for searches in (10**12, 0):
            usage = {"input_tokens": searches or 10, "server_tool_use": {"web_search_requests": searches}}
            agenthood.record_usage({"model": "claude-sonnet-4-6", "usage": usage})
    """)
    totals = box.report("status")["totals"]
    assert (totals["model_calls"], totals["unpriced_calls"]) == (2, 1)
    assert totals["cost_usd"] == (1 if prices else 0.00003)


def test_an_enum_may_name_the_provider_and_the_model(box):
    box.python("""
        import agenthood, enum
        Name = enum.Enum("Name", {"PROVIDER": "openai", "MODEL": "gpt-4o"})
        agenthood.record_usage({"usage": {"prompt_tokens": 1000}}, Name.PROVIDER, Name.MODEL)
    """)
    assert [(step["provider"], step["model"]) for step in box.steps("model")] == [("openai", "gpt-4o")]
