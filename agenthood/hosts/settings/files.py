"""Read and replace a host's settings file."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agenthood.hosts.settings import syntax
from agenthood.hosts.settings.document import Document
from agenthood.hosts.settings.locations import Location
from agenthood.hosts.settings.syntax import Unusable

MAX_BYTES = 256 * 2**20


def read_text(path: str) -> str:
    """A file's text, with its line ends and any byte order mark as they are."""
    try:
        if not os.path.isfile(path):
            raise Unusable("it is not a file, or is a link to nothing")
        if os.path.getsize(path) > MAX_BYTES:
            raise Unusable(f"it is larger than {MAX_BYTES >> 20} MB")
        with open(path, encoding="utf-8", newline="") as stream:
            return stream.read()
    except UnicodeDecodeError as error:
        raise Unusable(f"byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        raise Unusable(error.strerror) from None


def read(location: Location) -> Document:
    """A settings file, parsed as its host parses it."""
    grammar = syntax.TOML if location.path.endswith(".toml") else location.host.settings.json
    return Document(read_text(location.path), grammar)


def is_tracked(path: str) -> bool:
    """Whether git tracks the file, or the file that it links to. In a repository, true if git cannot tell."""
    path = os.path.realpath(path)
    if not any((folder / ".git").exists() for folder in Path(path).parents):
        return False
    # A repository's own settings could have `fsmonitor` start a program.
    command = ["git", "-c", "core.fsmonitor=", "ls-files", "--error-unmatch", "--", os.path.basename(path)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}
    try:
        done = subprocess.run(command, cwd=os.path.dirname(path), env=env, capture_output=True, check=False)
    except OSError:
        return True
    return done.returncode != 1 and b"not a git repository" not in done.stderr


def check_writable(path: str) -> None:
    """Refuse a file that must not be replaced. A rename ignores a read-only mode, and breaks hard links."""
    status = os.stat(path)
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise Unusable("it is read-only")
    if status.st_nlink > 1:
        raise Unusable("it has hard links, which replacing it would break")


def replace(path: str, old: str, new: str) -> bool:
    """Replace the text atomically, following any symlink. False if the file no longer holds `old`."""
    path = os.path.realpath(path)
    with _draft(path, new) as draft:
        owner, ours = os.stat(path), os.stat(draft)
        if (owner.st_uid, owner.st_gid) != (ours.st_uid, ours.st_gid):
            shutil.chown(draft, owner.st_uid, owner.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)  # hosts watch the time
        if unchanged := read_text(path) == old:
            os.replace(draft, path)
    return unchanged


def write_script(path: str, text: str) -> None:
    """Put an executable file in place at once, so that no hook runs half of it."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with _draft(path, text) as draft:
        os.chmod(draft, 0o755)
        os.replace(draft, path)


@contextmanager
def _draft(path: str, text: str) -> Iterator[str]:
    """A new file with this text, beside `path`. It is removed unless it is renamed."""
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".agenthood-")
    try:
        with open(handle, "wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(handle)
        yield draft
    finally:
        Path(draft).unlink(missing_ok=True)
