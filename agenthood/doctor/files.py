"""The ledger, the index of hosts' logs and the vocabularies, as they are on disk."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from sqlite3 import Connection

from agenthood import home
from agenthood.config import Config
from agenthood.doctor.finding import Finding
from agenthood.errors import LedgerError
from agenthood.measure.tokens import vocabulary
from agenthood.store.database import Layout, connect, damage
from agenthood.store.ledger import journal
from agenthood.store.ledger.opening import LEDGER, open_ledger
from agenthood.store.log_index.index import INDEX

LOW_SPACE = 100 * 10**6
_MOVE = "set AGENTHOOD_HOME to a folder that you can write to"


def check_writable(config: Config) -> Iterator[Finding]:
    """Whether the home is writable. It writes a temporary file in the nearest folder that exists."""
    folder = ledger = journal.folder_of(config.home)
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        yield Finding(
            "fail", f"{folder}: {error.strerror}", f"check its permissions and free space, or {_MOVE}"
        )
        return
    paths = [os.path.join(ledger, name) for name in (journal.CURRENT, LEDGER.file)]
    if barred := [path for path in paths if os.path.exists(path) and not os.access(path, os.R_OK | os.W_OK)]:
        yield Finding("fail", f"you cannot write to {barred[0]}", f"make yourself its owner, or {_MOVE}")
    elif (free := shutil.disk_usage(folder).free) < LOW_SPACE:
        yield Finding("warn", f"only {free / 1e6:.0f} MB are free", "run `agenthood prune --older-than 30d`")
    else:
        yield Finding("ok", f"a test write succeeded, and {free / 1e9:,.1f} GB are free")


def check_ledger(config: Config) -> Iterator[Finding]:
    """Whether the ledger opens and is whole."""
    try:
        with open_ledger(config.home) as db:
            yield _whole(
                db, config.home, LEDGER, "restore it from a backup, or move it away to start a new one"
            )
    except LedgerError as error:
        yield Finding("fail", *str(error).split("; ", 1))


def check_log_index(_: Config) -> Iterator[Finding]:
    """Whether the index of hosts' logs opens and is whole."""
    folder = home.user_home()
    if os.path.exists(os.path.join(journal.folder_of(folder), INDEX.file)):
        with connect(folder, INDEX) as db:
            yield _whole(
                db, folder, INDEX, "move it away; `agenthood usage report` reads the logs that remain"
            )


def check_vocabularies(_: Config) -> Iterator[Finding]:
    """Whether the bundled vocabularies match their checksums."""
    if broken := [name for name, digest in vocabulary.SHA256.items() if _digest(name) != digest]:
        detail = f"{' and '.join(broken)}: missing or altered, so tool tokens are wrong or not counted"
        yield Finding("fail", detail, "reinstall agenthood-sidecar")
    else:
        yield Finding("ok", f"{' and '.join(vocabulary.SHA256)} match their checksums")


def _whole(db: Connection, folder: str, layout: Layout, fix: str) -> Finding:
    path = os.path.join(journal.folder_of(folder), layout.file)
    if not os.path.exists(path):
        return Finding("ok", "the first run will create it")
    if found := damage(db):
        return Finding("fail", f"{path} is damaged ({found})", fix)
    return Finding("ok", f"{layout.file} is whole ({os.path.getsize(path) / 1e6:,.1f} MB)")


def _digest(name: str) -> str | None:
    try:
        return hashlib.sha256(vocabulary.read(name)).hexdigest()
    except (OSError, zlib.error):
        return None
