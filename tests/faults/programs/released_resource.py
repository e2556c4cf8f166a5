import gc
import random

import agenthood

gc.disable()
random.seed(1)


class Resource:
    def __del__(self):
        print("released")


@agenthood.member("a")
@agenthood.tool
def fail(resource):
    raise KeyError


try:  # noqa: SIM105
    fail(Resource())
except KeyError:
    pass
print("after", random.random())
