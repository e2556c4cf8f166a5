"""Kilo: a database in OpenCode's form, and before that task folders in Roo Code's."""

import os
from collections.abc import Iterator
from glob import escape, glob

from agenthood.hosts.agents.cline import tasks
from agenthood.hosts.agents.opencode import usage as opencode
from agenthood.hosts.logs.readers import Log, data_home


def logs() -> Iterator[Log]:
    """It uses the XDG folder on every system."""
    root = os.path.join(os.path.expanduser(data_home()), "kilo")
    yield from (Log(path, opencode.Messages) for path in glob(os.path.join(escape(root), "kilo*.db")))
    yield from tasks.in_extension("kilocode.kilo-code", tasks.ForkedTask)
