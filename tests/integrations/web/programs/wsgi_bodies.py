import gc
from wsgiref.util import setup_testing_defaults

from spending import pieces, spend

import agenthood

closed = []


class Body:
    def __iter__(self):
        yield spend().encode()
        raise KeyError

    def close(self):
        closed.append(spend())


def request(body):
    environ = {}
    setup_testing_defaults(environ)

    def app(_, start):
        return (start("200 OK", []), body())[1]

    return agenthood.WSGIMiddleware(app, "api")(environ, lambda *_: None)


listed = request(lambda: [spend().encode()])
spend()  # between two pieces, and so in no run
assert len(listed) == 1
listed.close()
broken = request(Body)
assert not hasattr(broken, "__len__")
try:
    list(broken)
except KeyError:
    broken.close()
assert list(request(pieces)) == ["x", "x"] and closed == ["x"]  # and never closed
gc.collect()
