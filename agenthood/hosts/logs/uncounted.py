"""Say so when a host is in use here and its tokens cannot be counted. They are never estimated."""

import os
from collections.abc import Collection, Iterator

from agenthood.hosts.agents.cursor import usage as cursor
from agenthood.hosts.logs.readers import data_home
from agenthood.hosts.registry import WITH_LOGS, Host


def notes_on_uncounted(wanted: Collection[str], with_files: Collection[str]) -> Iterator[str]:
    """`wanted` are the hosts of a report, and `with_files` those of them that have a log."""
    everything = len(wanted) == len(WITH_LOGS)
    in_use = not everything or _exists("~/.cursor")
    if Host.CURSOR in wanted and Host.CURSOR not in with_files and in_use and not _exists(cursor.folder()):
        yield f"cursor logs no token counts; export the usage CSV from its dashboard into {cursor.folder()}"
    if everything and _exists(
        f"{data_home()}/crush", f"{os.environ.get('LOCALAPPDATA') or '~/AppData/Local'}/crush"
    ):
        yield f"left out {Host.CRUSH}: {Host.CRUSH.traits.uncounted}"


def _exists(*paths: str) -> bool:
    return any(os.path.exists(os.path.expanduser(path)) for path in paths)
