"""Kills the index's migration before each of its statements in turn, and prints how many there are."""

import os
import sqlite3

from agenthood.store.log_index.index import open_index

connect = sqlite3.connect


def count(statement):
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), 9)


def traced(*given, **more):
    db = connect(*given, **more)
    db.execute("PRAGMA cache_size = 1")  # so that pages reach the disk before the end
    db.set_trace_callback(count)
    return db


sqlite3.connect = traced
for attempt in range(1, 200):  # before each statement in turn
    left = attempt
    if (child := os.fork()) == 0:
        with open_index(os.environ["AGENTHOOD_HOME"]):
            os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
print(attempt)
