import asyncio
import functools

import agenthood


def plain(query, limit=5, unused=None):
    return "héllo world"


async def coroutine(query, limit):
    return "héllo world"


def generator(query, limit):
    yield from ("hél", "lo world")


async def async_generator(query, limit):
    yield "hél"
    yield "lo world"


def hidden_coroutine(query, limit):
    return coroutine(query, limit)


class Kit:
    @agenthood.tool
    def method(self, query, limit):
        return "héllo world"

    @agenthood.tool
    @classmethod
    def on_class(cls, query, limit):
        return "héllo world"

    @agenthood.tool
    @staticmethod
    def static(query, limit):
        return "héllo world"

    async def __call__(self, query, limit):
        return "héllo world"


async def main():
    tool = agenthood.tool
    for each in (
        tool(plain),
        tool(tool(plain)),
        tool(functools.partial(plain)),
        Kit().method,
        Kit.on_class,
        Kit.static,
    ):
        assert each("q", limit=2) == "héllo world"
    for each in (coroutine, hidden_coroutine, Kit()):
        assert await tool(each)("q", 2) == "héllo world"
    assert list(tool(generator)("q", 2)) == ["hél", "lo world"]
    named = tool(name="named", server="docs")(async_generator)
    assert [item async for item in named("q", 2)] == ["hél", "lo world"]


asyncio.run(main())
