import os

from spending import spend

import agenthood

assert os.isatty(0) and os.isatty(1) and input("ready") == "yes"
spend()
with agenthood.run("inner"), agenthood.run("innermost"):
    spend()
