from spending import spend

import agenthood


def nest(depth):
    with agenthood.run(f"m{depth}") as run:
        nest(depth + 1) if depth < 40 else spend()
    return run


assert nest(0).cost_usd == 0.0025
