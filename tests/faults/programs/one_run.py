from spending import size, spend

import agenthood

with agenthood.run("a") as run:
    spend(), size("x")
print(run.cost_usd)
