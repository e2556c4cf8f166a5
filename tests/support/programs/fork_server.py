"""Imports the libraries once, and then forks `python -m agenthood` for each line of JSON on standard input.

Nothing of agenthood is imported here, so each command loads and ends as it does in a new process.
"""

import gc
import importlib
import json
import os
import runpy
import sys
import time

LIBRARIES = (
    "genai_prices.data",
    "msgspec",
    "pydantic_settings",
    "rich.table",
    "sqlite3",
    "tiktoken",
    "typer",
)


def serve():
    """Prints each child's exit code. Returns the request in the child, and None at the end of the input."""
    for line in sys.stdin:
        if not (pid := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    return None


def become(arguments, env, cwd, streams):
    for number, path in enumerate(streams):
        opened = os.open(path, os.O_RDWR | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:], sys.path[0] = arguments, cwd
    runpy.run_module("agenthood", run_name="__main__", alter_sys=True)


for name in LIBRARIES:
    importlib.import_module(name)
gc.freeze()  # or a child's collections would copy every page
if request := serve():
    become(**request)
