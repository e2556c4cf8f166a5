import asyncio
import contextlib

import agenthood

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
    log.extend(
        [await anext(two), await two.asend("sent"), await two.athrow(ValueError()), await two.aclose()]
    )
    list(delegate())
    global abandoned
    abandoned = later()
    await anext(abandoned)


asyncio.run(main())
print(log)
