from spending import spend

import agenthood

spend()
with agenthood.run("inner"):
    spend()
