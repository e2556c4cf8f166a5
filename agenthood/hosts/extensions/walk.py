"""List the files under a folder, through symlinks and within bounds."""

import os
from collections.abc import Iterator

MAX_ENTRIES = 100_000
SKIPPED = frozenset({".git", ".hg", ".svn", ".venv", "venv", "node_modules", "__pycache__"})


def files_under(folder: str, problems: list[str], marker: str | None = None) -> Iterator[str]:
    """Regular files, each folder once. A folder that holds `marker` gives only that file."""
    top = os.path.realpath(folder)
    pending, seen, entries_left = [folder], set(), MAX_ENTRIES
    while pending:
        current = pending.pop()
        real = os.path.realpath(current)
        if real in seen or (real != top and top.startswith(os.path.join(real, ""))):  # a link leads back up
            continue
        seen.add(real)
        if marker and os.path.isfile(marked := os.path.join(current, marker)):
            yield marked
            continue
        try:
            with os.scandir(current) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            problems.append(f"{current}: {error.strerror}")
            continue
        for entry in entries[:entries_left]:
            if os.path.isfile(entry):
                yield entry.path
            elif entry.name not in SKIPPED and os.path.isdir(entry):
                pending.insert(0 if entry.is_symlink() else len(pending), entry.path)  # real names first
        if (entries_left := entries_left - len(entries)) < 0:
            problems.append(f"{folder}: only its first {MAX_ENTRIES:,} entries were read")
            return
