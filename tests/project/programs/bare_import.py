import sys

before = set(sys.modules)
import agenthood  # noqa: F401

assert set(sys.modules) - before == {"agenthood"}
