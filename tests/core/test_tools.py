import pytest

import agenthood
from tests.support import reference


def sizes(call):
    return call["input_bytes"], call["input_tokens"], call["output_bytes"], call["output_tokens"]


def sizes_of(sent, received, name="o200k_base"):
    return (
        len(sent.encode()),
        reference.tokens(sent, name),
        len(received.encode()),
        reference.tokens(received, name),
    )


def test_every_kind_of_callable_is_measured_alike(box):
    box.python("""
        import agenthood, asyncio, functools
        def plain(query, limit=5, unused=None): return "héllo world"
        async def coroutine(query, limit): return "héllo world"
        def generator(query, limit):
            yield from ("hél", "lo world")
        async def async_generator(query, limit):
            yield "hél"
            yield "lo world"
        def hidden_coroutine(query, limit): return coroutine(query, limit)
        class Kit:
            @agenthood.tool
            def method(self, query, limit): return "héllo world"
            @agenthood.tool
            @classmethod
            def on_class(cls, query, limit): return "héllo world"
            @agenthood.tool
            @staticmethod
            def static(query, limit): return "héllo world"
            async def __call__(self, query, limit): return "héllo world"
        async def main():
            tool = agenthood.tool
            for each in (tool(plain), tool(tool(plain)), tool(functools.partial(plain)),
                         Kit().method, Kit.on_class, Kit.static):
                assert each("q", limit=2) == "héllo world"
            for each in (coroutine, hidden_coroutine, Kit()):
                assert await tool(each)("q", 2) == "héllo world"
            assert list(tool(generator)("q", 2)) == ["hél", "lo world"]
            named = tool(name="named", server="docs")(async_generator)
            assert [item async for item in named("q", 2)] == ["hél", "lo world"]
        asyncio.run(main())
    """)
    calls = box.steps("call")
    assert [call["name"] for call in calls] == [
        *("plain", "plain", "plain", "method", "on_class", "static"),
        *("coroutine", "hidden_coroutine", "Kit", "generator", "named"),
    ]
    assert {sizes(call) for call in calls} == {sizes_of('{"query":"q","limit":2}', "héllo world")}
    assert calls[-1]["server"] == "docs"


def test_the_vocabulary_follows_the_runs_latest_model(box):
    box.python("""
        import agenthood
        echo = agenthood.tool(lambda *words: "日本語のテキスト")
        with agenthood.run("a"):
            echo("x")
            agenthood.record_usage({"model": "gpt-4", "usage": {"prompt_tokens": 1}})
            echo("x")
    """)
    before, after = box.steps("call")
    assert (before["confidence"], after["confidence"]) == ("tokenizer-approx", "tokenizer-exact")
    assert sizes(after) == sizes_of('{"words":["x"]}', "日本語のテキスト", "cl100k_base") != sizes(before)


def test_values_are_measured_as_they_were_at_the_call(box):
    box.python("""
        import agenthood
        @agenthood.tool
        def drain(rows):
            rows.clear()
            return rows
        drain([1, 2]).extend(range(1000))
    """)
    assert sizes(*box.steps("call")) == sizes_of('{"rows":[1,2]}', "[]")


def test_the_caller_does_not_wait_for_the_tokenizer(box):
    box.python("""
        import agenthood, threading
        from agenthood.measure import payloads
        count, returned = payloads.count_tokens, threading.Event()
        def blocked(*arguments):
            assert threading.current_thread() is not threading.main_thread() or returned.is_set()
            returned.wait()
            return count(*arguments)
        payloads.count_tokens = blocked
        with agenthood.run("a"):
            for _ in range(100):
                agenthood.tool(lambda: "text")()
            returned.set()
    """)
    assert [call["output_tokens"] for call in box.steps("call")] == [1] * 100


def test_generators_keep_their_protocol(box, collector):
    box.configure(otel={"endpoint": collector.url})
    done = box.python("""
        import agenthood, asyncio, contextlib
        log = []
        @agenthood.tool
        def sync():
            try:
                log.append((yield 1))
                yield 2
            except ValueError:
                yield "caught"
            finally:
                log.append("cleanup")
            return "result"
        @agenthood.tool
        async def later():
            try:
                log.append((yield 1))
                yield 2
            except ValueError:
                yield "caught"
            finally:
                await asyncio.sleep(0)
                log.append("cleanup")
        def delegate():
            log.append((yield from sync()))
        error = KeyError()
        async def main():
            try:
                with contextlib.contextmanager(sync)():
                    raise error
            except KeyError as caught:
                log.append(caught is error)
            try:
                async with contextlib.asynccontextmanager(later)():
                    raise error
            except KeyError as caught:
                log.append(caught is error)
            one = sync()
            log.extend([next(one), one.send("sent"), one.throw(ValueError()), one.close()])
            two = later()
            log.extend([await anext(two), await two.asend("sent"),
                        await two.athrow(ValueError()), await two.aclose()])
            list(delegate())
            global abandoned
            abandoned = later()
            await anext(abandoned)
        asyncio.run(main())
        print(log)
    """)
    driven = ["sent", "cleanup", 1, 2, "caught", None]
    assert done.stdout.strip() == str(
        [*["cleanup", True] * 2, *driven * 2, None, "cleanup", "result", "cleanup"]
    )
    assert done.stderr == ""
    outcomes = [call["outcome"] for call in box.steps("call")]
    assert outcomes == ["failed", "failed", "cancelled", "cancelled", "succeeded", "cancelled"]
    assert len(collector.spans()) == 6


def test_a_cancelled_call_is_one_row_and_no_error(box):
    box.python("""
        import agenthood, asyncio
        async def main():
            task = asyncio.create_task(agenthood.member("a")(agenthood.tool(asyncio.sleep))(60))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            assert task.cancelled()
        asyncio.run(main())
    """)
    assert [row["outcome"] for row in box.steps("call") + box.runs()] == ["cancelled"] * 2
    assert (
        box.metrics()['agenthood_tool_errors_total{member="a",seen_by="agent",server="",tool="sleep"}'] == 0
    )


def test_frameworks_see_the_same_schema_and_injected_context_is_no_input(box):
    box.python("""
        from __future__ import annotations
        import agenthood, asyncio, inspect
        from typing import Literal
        from mcp import Client
        from mcp.server.mcpserver import Context, MCPServer
        async def paint(shade: Literal["red"], ctx: Context) -> str:
            "Paint it."
            assert isinstance(ctx, Context)
            return shade
        wrapped = agenthood.tool(paint)
        assert inspect.iscoroutinefunction(wrapped) and wrapped.__globals__ is paint.__globals__
        async def describe(function):
            server = MCPServer("s")
            server.tool()(function)
            async with Client(server) as client:
                result = await client.call_tool("paint", {"shade": "red"})
                return (await client.list_tools()).tools, result.content
        assert asyncio.run(describe(wrapped)) == asyncio.run(describe(paint))
    """)
    assert sizes(*box.steps("call")) == sizes_of('{"shade":"red"}', "red")


def test_an_endless_generator_holds_bounded_memory(box):
    box.python("""
        import agenthood, tracemalloc
        tracemalloc.start()
        @agenthood.tool
        def tail():
            for number in range(600):
                yield f"{number:03}" + " word" * 200_000
        for _ in tail():
            pass
        assert tracemalloc.get_traced_memory()[1] < 200_000_000
    """)
    (call,) = box.steps("call")
    assert (call["output_bytes"], call["confidence"]) == (600 * 1_000_003, "heuristic")


def test_a_call_that_cannot_be_measured_is_still_a_row(box):
    box.expect_faults()
    box.python("import agenthood\nassert agenthood.tool(lambda number: True)(10**5000)")
    (call,) = box.steps("call")
    assert (call["input_tokens"], call["output_tokens"], call["outcome"]) == (None, 1, "succeeded")


def test_large_json_counts_the_same_on_every_call(box):
    box.python("""
        import agenthood, datetime
        rows = [{"line": at, "text": f"é {at}", "tags": (1.5, None)} for at in range(2000)]
        rows.append(rows)
        page = agenthood.tool(name="page")(lambda last: [rows, last])
        for last in ("2026-01-02", "2026-01-02", datetime.date(2026, 1, 2), "2026-01-02"):
            with agenthood.run("a"):
                page(last)
    """)
    assert len({(*sizes(call), call["confidence"]) for call in box.steps("call")}) == 1


def test_a_tool_can_be_told_its_text(box):
    box.expect_faults()
    box.python("""
        import agenthood
        class Table:
            def __str__(self): return "a | b"
        for text in (str, None, lambda table: 1 / 0):
            assert type(agenthood.tool(name="table", text=text)(lambda: Table())()) is Table
        list(agenthood.tool(name="rows", text=str)(lambda: (yield from [Table(), Table()]))())
    """)
    assert [call["output_bytes"] for call in box.steps("call")] == [5, None, None, 10]
    assert [fault["error"] for fault in box.steps("fault")] == ["ZeroDivisionError"]


def test_a_name_in_place_of_the_function_is_explained():
    with pytest.raises(TypeError, match='name="search"'):
        agenthood.tool("search")
