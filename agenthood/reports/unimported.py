"""Point out a predecessor's files whose figures are missing from the ledger."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from agenthood import home
from agenthood.config import Config
from agenthood.errors import LedgerError
from agenthood.store.database import connect
from agenthood.store.ledger import imported
from agenthood.store.ledger.opening import LEDGER


def notes(config: Config) -> list[str]:
    """Reads no file, and opens the ledger only if there is one to ask about."""
    found: dict[str, None] = {}
    for folder, homes in (
        (Path(config.home), [config.home]),
        (Path(home.FOLDER), [config.home]),
        # This one is the user's, so having it in the user's home is enough for every project.
        (imported.connector_folder(), [config.home, home.user_home()]),
    ):
        with suppress(OSError):  # a folder that cannot be read cannot be imported either
            if (files := imported.files_in(folder)) and not any(_has(each, files) for each in homes):
                found[os.path.realpath(folder)] = None
    return [
        f"{folder} holds figures that are not imported; run `agenthood import {shlex.quote(folder)}`"
        for folder in found
    ]


def _has(folder: str, files: list[Path]) -> bool:
    with suppress(LedgerError), connect(folder, LEDGER) as db:
        versions = (imported.version(path, folder) for path in files if path.stat().st_size)
        return all(imported.recall(db, name) == state for name, state in versions)
    return False
