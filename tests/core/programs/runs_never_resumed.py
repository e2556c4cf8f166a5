import asyncio
import warnings

import agenthood

warnings.simplefilter("ignore")


@agenthood.member("suspended")
def steps():
    yield


next(left := steps())
agenthood.member("never awaited")(lambda: asyncio.sleep(0))()
