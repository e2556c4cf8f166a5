import pytest

import agenthood

TOOL = """
        import agenthood, asyncio, threading, time
        @agenthood.tool
        def echo(text): return text
"""


def calls_by_member(box):
    return {row["name"]: sum(tool["calls"] for tool in row["tools"]) for row in box.report("status")["rows"]}


@pytest.mark.parametrize(
    "form", ["with_block", "async_with", "decorated", "decorated_async", "decorated_generator"]
)
def test_each_outcome_is_recorded_and_comes_through_untouched(box, udp, form):
    box.configure(metricsExport=udp.export)
    box.python(f"""
        import agenthood, asyncio, dataclasses, inspect, sys
        @dataclasses.dataclass(frozen=True)
        class Frozen(Exception):
            pass
        def work(error):
            if error:
                raise error
            return work
        def with_block(error):
            with agenthood.run("m"):
                return work(error)
        async def async_with(error):
            async with agenthood.run("m"):
                return work(error)
        decorated = agenthood.member("m")(work)
        @agenthood.member("m")
        async def decorated_async(error):
            return work(error)
        @agenthood.member("m")
        def decorated_generator(error):
            yield work(error)
        def call(error):
            result = {form}(error)
            if inspect.iscoroutine(result):
                try:
                    result.send(None)
                except StopIteration as stop:
                    return stop.value
            return result if callable(result) else list(result)[0]
        assert call(None) is work
        for error in (SystemExit(0), Frozen(), agenthood.Parked(), KeyboardInterrupt(),
                      asyncio.CancelledError(), ExceptionGroup("", [agenthood.Parked()])):
            try:
                call(error)
            except BaseException as caught:
                assert caught is error and caught.__context__ is None
            else:
                sys.exit("swallowed")
    """)
    (row,) = box.report("status")["rows"]
    assert [row[key] for key in ("runs", "succeeded", "failed", "parked", "cancelled")] == [7, 2, 1, 2, 2]
    assert row["success_rate"] == 2 / 3
    assert udp.sums() == {
        f"agenthood.member.{name}|#member:m": count
        for name, count in {"invocations": 7, "failures": 1, "parked": 2, "cancelled": 2}.items()
    }


def test_nested_runs_count_each_call_once(box):
    box.python(f"""{TOOL}
        with agenthood.run("outer"):
            echo("a")
            with agenthood.run("inner"):
                echo("b"), echo("c"), echo("d")
            echo("e")
        echo("f")
    """)
    assert calls_by_member(box) == {"outer": 2, "inner": 3, "(no member)": 1}


def test_concurrent_tasks_keep_their_members_even_on_one_runner(box):
    box.python(f"""{TOOL}
        shared = agenthood.run("shared")
        async def work(runner, calls):
            async with runner:
                for _ in range(calls):
                    await asyncio.sleep(0)
                    await asyncio.to_thread(echo, "x")
                if calls == 1:
                    raise KeyError
        async def main():
            jobs = map(work, [agenthood.run("a"), agenthood.run("b"), shared, shared], [3, 5, 1, 6])
            await asyncio.gather(*jobs, return_exceptions=True)
        asyncio.run(main())
    """)
    assert calls_by_member(box) == {"a": 3, "b": 5, "shared": 7}
    (failed,) = [run["id"] for run in box.runs() if run["outcome"] == "failed"]
    assert [call["run"] for call in box.steps("call")].count(failed) == 1


def test_threads_and_a_shared_pool_follow_the_run_that_gave_them_work(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(f"""{TOOL}
        from concurrent.futures import ThreadPoolExecutor
        pool, together = ThreadPoolExecutor(2), threading.Barrier(2)
        def work(name, calls):
            with agenthood.run(name):
                together.wait()
                list(pool.map(echo, "x" * calls))
                thread = threading.Thread(target=echo, args=["y"])
                thread.start(), thread.join()
        threads = [threading.Thread(target=work, args=each) for each in (("a", 10), ("b", 20))]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        pool.submit(echo, "z").result()
    """)
    assert calls_by_member(box) == {"a": 11, "b": 21, "(no member)": 1}
    assert udp.sums()["agenthood.tool.calls|#member:b,tool:echo,seen_by:agent"] == 21


def test_an_async_run_yields_to_the_loop_only_for_a_long_count(box):
    box.python(f"""{TOOL}
        from agenthood.core import threads, worker
        worker.POLL_SECONDS, threads.LOOP_WAIT_SECONDS = 60, 60
        async def yields(text):
            turns = []
            asyncio.get_running_loop().call_soon(turns.append, 1)
            async with agenthood.run("a"):
                echo(text)
            return bool(turns)
        agenthood.count_tokens("warm")
        assert not asyncio.run(yields("word " * 10))
        threads.LOOP_WAIT_SECONDS = 0
        assert asyncio.run(yields("word " * 10**5))
    """)
    assert [call["output_tokens"] for call in box.steps("call")] == [11, 100_001]


def test_a_task_that_outlives_its_run_is_still_counted_and_pushed(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(f"""{TOOL}
        async def main():
            ended = asyncio.Event()
            async def late():
                await ended.wait()
                echo("x")
            async with agenthood.run("a"):
                task = asyncio.create_task(late())
            ended.set()
            await task
        asyncio.run(main())
    """)
    assert udp.sums()["agenthood.tool.calls|#member:a,tool:echo,seen_by:agent"] == 1
    assert udp.sums()["agenthood.member.invocations|#member:a"] == 1


def test_a_paused_member_generator_does_not_claim_its_consumers_calls(box):
    box.python(f"""{TOOL}
        @agenthood.member("a")
        def steps():
            yield echo("1")
            yield echo("2")
        for _ in steps():
            echo("outside"), echo("outside")
    """)
    assert calls_by_member(box) == {"a": 2, "(no member)": 4}


def test_a_run_whose_generator_is_dropped_later_takes_no_other_runs_calls(box):
    box.python(f"""{TOOL}
        def steps():
            with agenthood.run("dropped"):
                yield echo("x")
        next(left := steps())
        with agenthood.run("later"):
            del left
            echo("x"), echo("x")
        echo("x")
    """)
    assert calls_by_member(box) == {"dropped": 1, "later": 2, "(no member)": 1}


def test_runs_that_never_go_on_are_cancelled_in_silence(box, udp):
    box.configure(metricsExport=udp.export)
    done = box.python(f"""{TOOL}
        import warnings
        warnings.simplefilter("ignore")
        @agenthood.member("suspended")
        def steps():
            yield
        next(left := steps())
        agenthood.member("never awaited")(lambda: asyncio.sleep(0))()
    """)
    assert (done.stderr, [run["outcome"] for run in box.runs()]) == ("", ["cancelled"] * 2)
    assert udp.sums()["agenthood.member.cancelled|#member:suspended"] == 1


def test_a_finished_run_survives_a_kill_and_an_open_one_shows_as_unfinished(box):
    box.python(
        f"""{TOOL}
        import os
        with agenthood.run("done"):
            echo("x")
        with agenthood.run("cut"):
            os.kill(os.getpid(), 9)
    """,
        code=-9,
    )
    cut, done = box.report("status")["rows"]
    assert (done["runs"], done["tools"][0]["calls"], cut["runs"], cut["unfinished"]) == (1, 1, 0, 1)


def test_a_run_leaves_no_listener_and_no_thread_that_holds_the_process(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(f"""{TOOL}
        import sys
        bound = []
        sys.addaudithook(lambda event, args: event == "socket.bind" and args[1][1] and bound.append(args))
        with agenthood.run("a"):
            echo("x")
        assert [thread for thread in threading.enumerate() if not thread.daemon] == [threading.main_thread()]
        assert not bound
    """)


def test_a_member_needs_a_name():
    with pytest.raises(ValueError, match="a member needs a name"):
        agenthood.member(lambda: None)
