import sys
from collections import Counter

import pytest


def counts(box):
    return {
        row["name"]: (row["runs"], sum(tool["calls"] for tool in row["tools"]))
        for row in box.report("status")["rows"]
    }


@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.exit(0)"])
def test_a_fork_in_mid_run_counts_the_run_and_its_backlog_once(box, udp, collector, ending):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    box.python(f"""
        import agenthood, os, sys
        size = agenthood.tool(len)
        with agenthood.run("a"):
            size("before")
            if not (pid := os.fork()):
                size("in the child")
                {ending}
            assert os.waitpid(pid, 0)[1] == 0
            size("after")
    """)
    assert counts(box) == {"a": (1, 3)}
    assert udp.sums()["agenthood.member.invocations|#member:a"] == 1
    assert udp.sums()["agenthood.tool.calls|#member:a,tool:len,seen_by:agent"] == 3
    assert len({span.id for span in collector.spans()}) == len(collector.spans()) == 4


def test_a_fork_does_not_wait_for_the_worker(box, udp):
    box.configure(metricsExport=udp.export)
    box.python(
        """
        import agenthood, os, threading
        from agenthood.core import context
        holding, forked = threading.Event(), threading.Event()
        with agenthood.run("parent"): pass
        context.current_buffer().submit(lambda: (holding.set(), forked.wait()) and ())
        holding.wait()
        if not (pid := os.fork()):
            agenthood.tool(len)("x")
            with agenthood.run("child"):
                agenthood.tool(len)("x")
            agenthood.flush()
            os._exit(0)
        forked.set()
        assert os.waitpid(pid, 0)[1] == 0
    """,
        timeout=60,
    )
    assert udp.sums()["agenthood.member.invocations|#member:child"] == 1


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(box, udp, collector, method):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    done = box.python(f"""
        import agenthood, multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        @agenthood.tool
        def square(number): return number * number
        @agenthood.member("worker")
        def job(number): return square(number)
        if __name__ == "__main__":
            square(1)
            context = multiprocessing.get_context("{method}")
            with context.Pool(2) as pool:  # ends its workers with SIGTERM
                print(sum(pool.map(job, range(10))), sum(pool.map(square, range(10))))
            with ProcessPoolExecutor(2, context) as pool:
                print(sum(pool.map(job, range(10))), sum(pool.map(square, range(10))))
    """)
    assert (done.stdout, done.stderr) == ("285 285\n" * 2, "")
    assert counts(box) == {"worker": (20, 20), "(no member)": (0, 21)}
    assert udp.sums()["agenthood.member.invocations|#member:worker"] == 20
    assert len(collector.spans()) == 61


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_pools_jobs_belong_to_the_run_that_submitted_them(box, collector, method):
    box.configure(otel={"endpoint": collector.url})
    box.python(f"""
        import agenthood, multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        @agenthood.tool
        def square(number): return number * number
        if __name__ == "__main__":
            with ProcessPoolExecutor(1, multiprocessing.get_context("{method}")) as pool:
                for name in "ab":
                    with agenthood.run(name, labels={{"tenant": name}}):
                        assert list(pool.map(square, [2, 3])) == [4, 9]
                pool.submit(square, 4).result()
    """)
    stamps = [(call["member"], call["labels"]) for call in box.steps("call")]
    assert stamps == [*((name, {"tenant": name}) for name in "aabb"), ("", None)]
    assert sorted(Counter(span.trace for span in collector.spans()).values()) == [1, 3, 3]


@pytest.mark.parametrize("make", ["get_context('fork').Pool", "get_context('spawn').Pool", "dummy.Pool"])
def test_a_multiprocessing_pools_jobs_belong_to_the_run_that_submitted_them(box, make):
    box.python(f"""
        import agenthood, multiprocessing.dummy
        @agenthood.tool
        def square(number): return number * number
        if __name__ == "__main__":
            with agenthood.run("maker"):
                pool = multiprocessing.{make}(1)
                pool.starmap(square, [[2]])
            with pool, agenthood.run("user"):
                assert pool.map(square, [2]) == list(pool.imap(square, [2])) == [4]
                assert pool.apply(square, [2]) == pool.apply_async(func=square, args=[2]).get() == 4
    """)
    assert [call["member"] for call in box.steps("call")] == ["maker", *["user"] * 4]


def test_a_thread_pool_of_runs(box):
    box.python("""
        import agenthood
        from concurrent.futures import ThreadPoolExecutor
        size = agenthood.tool(len)
        def job(number):
            with agenthood.run(f"m{number % 2}"):
                return size("x" * number) + size("y")
        with ThreadPoolExecutor(16) as pool:
            assert sum(pool.map(job, range(1000))) == 500_500
    """)
    assert counts(box) == {"m0": (500, 1000), "m1": (500, 1000)}


@pytest.mark.parametrize(
    "start",
    [
        "work()",
        "atexit.register(work)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
    ],
)
def test_shutdown_with_a_backlog(box, udp, start):
    box.configure(metricsExport=udp.export)
    done = box.python(
        f"""
        import agenthood, atexit, sys, threading
        def work():
            size = agenthood.tool(len)
            for number in range(1000):
                size(f"text {{number}}")
            agenthood.record_usage({{"model": "gpt-4o", "usage": {{"prompt_tokens": 4}}}})
        {start}
        sys.exit(3)
    """,
        code=3,
    )
    assert done.stderr == ""
    assert [call["output_tokens"] for call in box.steps("call")] == [1] * 1000
    assert udp.sums()["agenthood.tool.calls|#tool:len,seen_by:agent"] == 1000
    assert udp.sums()["agenthood.cost_usd_total"] == 0.00001


def test_a_process_that_can_start_no_thread_counts_in_line(box, udp, collector):
    box.configure(metricsExport=udp.export, otel={"endpoint": collector.url})
    done = box.python("""
        import agenthood, threading
        def refuse(thread): raise RuntimeError("can't start new thread")
        threading.Thread.start = refuse
        agenthood.tool(len)("x")
        with agenthood.run("a"):
            agenthood.tool(len)("x")
    """)
    assert done.stderr == ""
    assert counts(box) == {"a": (1, 1), "(no member)": (0, 1)}
    assert len(collector.spans()) == 3


def test_an_interrupt_while_a_run_settles_loses_nothing(box):
    box.python(
        """
        import agenthood
        from agenthood.measure import payloads
        from agenthood.core import worker
        worker.POLL_SECONDS, count = 60, payloads.count_tokens
        def interrupted(*arguments):
            payloads.count_tokens = count
            raise KeyboardInterrupt
        payloads.count_tokens = interrupted
        with agenthood.run("a"):
            agenthood.tool(len)("x")
    """,
        code=-2,
    )
    assert counts(box) == {"a": (1, 1)}


@pytest.mark.parametrize("patch", ["", "import gevent.monkey; gevent.monkey.patch_all()"])
def test_a_greenlet_belongs_to_the_run_that_spawned_it_while_that_lasts(box, patch):
    box.python(f"""
        {patch}
        import agenthood, gevent, gevent.event, gevent.pool
        size, over = agenthood.tool(len), gevent.event.Event()
        with agenthood.run("parent"):
            gevent.pool.Pool(2).map(size, "ab")
            late = gevent.spawn(lambda: over.wait() and size("c"))
        over.set()
        late.get()
    """)
    assert sorted(call["member"] for call in box.steps("call")) == ["", "parent", "parent"]


def test_a_fork_warns_of_threads_only_if_the_program_has_its_own(box):
    source = """
        import agenthood, os, sys, threading, time
        agenthood.tool(len)("x")
        for _ in range(int(sys.argv[1])):
            threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        os.waitpid(os.fork() or os._exit(0), 0)
    """
    warned = ["multi-threaded" in box.python(source, threads).stderr for threads in (0, 1)]
    assert warned == [False, sys.version_info >= (3, 12)]
