import asyncio
import dataclasses
import inspect
import sys

import agenthood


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
    result = globals()[sys.argv[1]](error)
    if inspect.iscoroutine(result):
        try:
            result.send(None)
        except StopIteration as stop:
            return stop.value
    return result if callable(result) else list(result).pop()


assert call(None) is work
for error in (
    SystemExit(0),
    Frozen(),
    agenthood.Parked(),
    KeyboardInterrupt(),
    asyncio.CancelledError(),
    ExceptionGroup("", [agenthood.Parked()]),
):
    try:
        call(error)
    except BaseException as caught:
        assert caught is error and caught.__context__ is None
    else:
        sys.exit("swallowed")
