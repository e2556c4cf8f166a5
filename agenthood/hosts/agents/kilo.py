"""Kilo: a database in OpenCode's form, and before that task folders in Roo Code's."""

from collections.abc import Iterator

from agenthood.hosts.agents.cline import tasks
from agenthood.hosts.agents.opencode.usage import Messages
from agenthood.hosts.logs.readers import Log
from agenthood.hosts.paths import data_home, find


def logs() -> Iterator[Log]:
    """Its databases, and the tasks of its editor extension."""
    yield from (Log(path, Messages) for path in find(data_home(), "kilo", "kilo*.db"))
    yield from tasks.in_extension("kilocode.kilo-code", tasks.ForkedTask)
