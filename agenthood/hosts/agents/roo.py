"""Roo Code: task folders, in the form that it inherited from Cline."""

from collections.abc import Iterator

from agenthood.hosts.agents.cline import tasks
from agenthood.hosts.logs.readers import Log


def logs() -> Iterator[Log]:
    """The tasks of its extension, and of the nightly build."""
    for extension in ("roo-cline", "roo-code-nightly"):
        yield from tasks.in_extension(f"rooveterinaryinc.{extension}", tasks.ForkedTask)
