"""The append-only journal that any number of processes write at once.

A writer appends under a shared lock. To fold, the file is renamed ("sealed") and then locked
exclusively, which waits out the writers that still hold it; any that come later see the rename.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from agenthood import system
from agenthood.home import LEDGER
from agenthood.model import Event, Fault, now_ms

CURRENT, SEALED = "journal-v1.jsonl", "sealed-v1-"
MAX_UNWRITTEN = 4 * 2**20  # bytes kept in memory for as long as the disk refuses them
_BATCH_BYTES = 4 * 2**20
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | system.O_BINARY
_encoder = msgspec.json.Encoder()
decode = msgspec.json.Decoder(Event).decode


def folder_of(home: str) -> str:
    return os.path.join(home, LEDGER)


def create_folder(folder: str) -> None:
    """Private to the user, and kept out of any repository that it is in."""
    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
    with suppress(FileExistsError):
        fd = os.open(os.path.join(folder, ".gitignore"), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(fd, "w") as stream:
            stream.write("*\n")


def create_subfolder(folder: str) -> None:
    if not os.path.isdir(folder):
        create_folder(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)


class Writer:
    """Not thread-safe. Lines that could not be written are tried again with the next append."""

    def __init__(self, home: str) -> None:
        self._folder = folder_of(home)
        self._path = os.path.join(self._folder, CURRENT)
        self._unwritten = b""
        self.discarded = 0

    @property
    def unwritten(self) -> int:
        return self._unwritten.count(b"\n")

    def append(self, events: Iterable[Event]) -> int:
        """Returns the journal's size."""
        lines = _encoder.encode_lines(events)
        if len(self._unwritten) > MAX_UNWRITTEN:
            self.discarded += self.unwritten
            self._unwritten = b""
        self._unwritten += lines
        while True:
            fd = self._open()
            try:
                system.lock(fd, shared=True)
                status = os.fstat(fd)
                with suppress(FileNotFoundError):
                    if os.path.samestat(status, os.stat(self._path)):
                        return status.st_size + self._write(fd)
            finally:
                system.unlock(fd)
                os.close(fd)

    def _open(self) -> int:
        try:
            return os.open(self._path, _APPEND, 0o600)
        except FileNotFoundError:
            create_folder(self._folder)
            return os.open(self._path, _APPEND, 0o600)

    def _write(self, fd: int) -> int:
        data = b"\n" + self._unwritten  # the newline ends any line that another writer left torn
        written = os.write(fd, data)
        self._unwritten = data[data.rfind(b"\n", 0, written + 1) + 1 :]
        if self._unwritten:
            raise OSError("the disk took only part of a write")
        return written


def seal(folder: str) -> None:
    name = f"{SEALED}{now_ms():015d}-{os.urandom(6).hex()}.jsonl"
    # Windows refuses while a writer has the file open; the next fold takes it.
    with suppress(FileNotFoundError, *([PermissionError] if os.name == "nt" else [])):
        os.rename(os.path.join(folder, CURRENT), os.path.join(folder, name))


def sealed_names(folder: str) -> list[str]:
    return sorted(name for name in os.listdir(folder) if name.startswith(SEALED))


def read_sealed(path: str) -> Iterator[list[Event]]:
    """A sealed file's events in batches. A torn line becomes a `Fault`, so its loss is reported."""
    with open(path, "rb") as stream, locked(stream.fileno()):
        while lines := stream.readlines(_BATCH_BYTES):
            yield [_decode_or_fault(line) for line in lines if line != b"\n"]


@contextmanager
def locked(fd: int, wait: bool = True) -> Iterator[None]:
    system.lock(fd, wait=wait)
    try:
        yield
    finally:
        system.unlock(fd)


def _decode_or_fault(line: bytes) -> Event:
    try:
        event: Event = decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return Fault(now_ms(), "ledger", "TornLine")
    return event
