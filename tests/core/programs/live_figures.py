import threading

from spending import spend

import agenthood


def figures(run):
    return (run.model_calls, run.total_tokens, run.cost_usd, run.cost_complete)


with agenthood.run("outer") as outer:
    assert figures(outer) == (0, 0, 0, True)
    spend()
    assert figures(outer) == (1, 1000, 0.0025, True)
    with agenthood.run("inner") as inner:
        spend("no-such-model")
        assert figures(inner) == (1, 1000, None, False)
        thread = threading.Thread(target=spend)
        thread.start(), thread.join()
        assert figures(outer) == (3, 3000, 0.005, False)
assert (figures(inner), figures(outer)) == ((2, 2000, 0.0025, False), (3, 3000, 0.005, False))
print(outer.id, end="")
