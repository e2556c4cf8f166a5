"""What was spent arrives: while a run lasts, however its process ends, and with no ledger."""

import subprocess
import sys

import pytest

from tests.support.receivers import wait_for

SPEND = """
        import agenthood, asyncio, os, signal, sys, time
        def spend():  # a quarter of a cent
            agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 1000}})
        size = agenthood.tool(len)
"""
COST = "agenthood.cost_usd_total"


def test_an_open_run_pushes_as_it_goes_and_each_increment_once(box, udp):
    box.configure(metricsExport=udp.export)
    script = box.script(f"""{SPEND}
        with agenthood.run("loop"):
            for line in sys.stdin:
                spend(), size(line)
    """)
    program = box.start(sys.executable, script, stdin=subprocess.PIPE, bufsize=0)
    for calls in (1, 2, 3):
        program.stdin.write(b"\n")
        wait_for(lambda calls=calls: udp.sums()[COST] == pytest.approx(0.0025 * calls))
    assert udp.sums()["agenthood.member.invocations|#member:loop"] == 0
    program.stdin.close()
    assert program.wait() == 0
    assert udp.sums()[COST] == pytest.approx(0.0075)
    assert udp.sums()["agenthood.member.invocations|#member:loop"] == 1


@pytest.mark.parametrize("number", [15, 9])
def test_a_model_call_that_has_returned_is_in_the_ledger(box, number):
    box.python(
        f"""{SPEND}
        with agenthood.run("a"):
            for _ in range(5):
                size("x"), spend()
            os.kill(os.getpid(), {number})
        """,
        code=-number,
    )
    assert [call["cost"] for call in box.steps("model")] == [2_500_000] * 5


@pytest.mark.parametrize("provider", ["ours", "the application's"])
@pytest.mark.parametrize("form", ["with", "async with", "with, on a loop", "no run"])
def test_spans_have_left_when_a_serverless_handler_returns(box, collector, form, provider):
    setup = f"""
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter("{collector.url}/v1/traces")))
    """
    if provider == "ours":
        box.configure(otel={"endpoint": collector.url})
    box.python(
        f"""{SPEND}{"" if provider == "ours" else setup}
        async def handler(form):
            if form == "async with":
                async with agenthood.run("a"): spend(), size("x")
            elif form == "no run":
                spend(), size("x"), size("y")
            else:
                with agenthood.run("a"): spend(), size("x")
            os.kill(os.getpid(), 9)
        work = handler({form!r})
        work.send(None) if {form == "with"} else asyncio.run(work)
        """,
        env={"AWS_LAMBDA_FUNCTION_NAME": "1"},
        code=-9,
    )
    assert len(collector.spans()) == 3


@pytest.mark.parametrize(("setting", "env"), [(True, {}), (False, {"K_SERVICE": "a"}), (None, {})])
def test_a_setting_decides_whether_a_run_waits_for_its_spans(box, collector, setting, env):
    box.configure(otel={"endpoint": collector.url, "flushAfterRun": setting})
    done = box.python(
        """
        import agenthood
        from agenthood.core import process
        process.current().exports.flush = print
        with agenthood.run("outer"), agenthood.run("inner"):
            pass
        """,
        env=env,
    )
    assert done.stdout == ("unless stalled\nlast\n" if setting else "last\n")


def test_with_no_ledger_a_home_that_cannot_be_written_is_no_fault(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url}, ledger={"enabled": False})
    done = box.python(f"""{SPEND}
        with agenthood.run("a") as run:
            spend(), size("x")
        print(run.cost_usd)
    """)
    assert (done.stdout, done.stderr) == ("0.0025\n", "")
    assert [path.name for path in box.home.iterdir()] == ["config.json"]
    assert (udp.sums()[COST], len(collector.spans())) == (0.0025, 3)
    assert not [line for line in udp.lines() if "telemetry" in line or "|g" in line]


def test_a_child_forked_at_any_moment_of_the_workers_imports_delivers(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(
        f"""{SPEND}
        spend(), size("x")
        time.sleep(0.2)
        children = []
        for _ in range(8):
            time.sleep(0.04)
            if not (pid := os.fork()):
                spend(), size("y")
                os._exit(0)
            children.append(pid)
        assert not any(os.waitpid(pid, 0)[1] for pid in children)
        """,
    )
    assert udp.sums()[COST] == pytest.approx(9 * 0.0025)
    assert len(box.steps("model", "call")) == len(collector.spans()) == 18


def test_a_member_that_schedules_its_own_next_run_keeps_none_alive(box, collector):
    box.configure(otel={"endpoint": collector.url})
    box.python(f"""{SPEND}
        import gc
        @agenthood.member("tick")
        async def tick(left, done):
            size("x")
            tasks.append(asyncio.create_task(tick(left - 1, done))) if left else done.set()
            del tasks[:-2]
            await asyncio.sleep(0)
        async def main():
            await tick(500, done := asyncio.Event())
            await done.wait()
            await asyncio.gather(*tasks)
            agenthood.flush(), gc.collect()
            alive = [each for each in gc.get_objects() if type(each).__name__ in ("RunBuffer", "LazySpan")]
            assert len(alive) < 40, len(alive)
        tasks = []
        asyncio.run(main())
    """)
    assert len(box.runs()) == 501
    assert max(len(call["outer"] or ()) for call in box.steps("call")) <= 16


def test_deep_nesting_counts_for_the_outermost_run_and_the_nearest(box):
    box.python(f"""{SPEND}
        def nest(depth):
            with agenthood.run(f"m{{depth}}") as run:
                nest(depth + 1) if depth < 40 else spend()
            return run
        assert nest(0).cost_usd == 0.0025
    """)
    (call,) = box.steps("model")
    assert list(call["outer"].values()) == ["m0", *(f"m{depth}" for depth in range(25, 40))]
