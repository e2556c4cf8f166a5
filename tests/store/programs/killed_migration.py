"""Ends the process at the nth statement that SQLite runs for the ledger's migration."""

import itertools
import os
import sys

from agenthood.store.database import Layout, connect
from agenthood.store.migrations.migration import from_version_1

statements = itertools.count(1)


def count(_):
    if next(statements) == int(sys.argv[1]):
        os._exit(9)


def migrate(db):
    db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
    db.set_trace_callback(count)
    from_version_1(db)


with connect(os.environ["AGENTHOOD_HOME"], Layout("ledger.db", "", (migrate,))):
    pass
