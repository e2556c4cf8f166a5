import agenthood
from agenthood.core import process

process.current().exports.flush = print
with agenthood.run("outer"), agenthood.run("inner"):
    pass
