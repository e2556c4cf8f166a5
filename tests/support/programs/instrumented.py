"""Calls `agenthood.instrument()`, and then runs the program that the arguments name."""

import os
import runpy
import sys

import agenthood

agenthood.instrument()
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
names = runpy.run_path(sys.argv[0], run_name="__main__")  # kept, so that its objects live until exit
