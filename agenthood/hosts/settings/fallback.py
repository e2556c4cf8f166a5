"""The words in front of every wrapper, which run the wrapped command alone unless agenthood is ready.

They live in the host's settings, since nothing of agenthood's may be left on the machine. Hosts expand
`$NAME` and `${NAME}` in settings, so the scripts use neither.
"""

import os
import sys
from collections.abc import Sequence

SIZE = 3  # words: an interpreter, its option and the script
_SHELL = (
    '{{ [ "$("$0" {check} </dev/null)" = ready ]; }} 2>/dev/null && exec "$0" "$@"; '
    'until [ "$1" = -- ]; do shift || exit; done; shift; exec "$@"'
)
# Windows has no such shell. The Python that agenthood's environment was made from outlasts that environment.
_PYTHON = (
    "import subprocess as s, sys; from shutil import which; a = sys.argv[1:]; "
    "r = which(a[0]) and s.run([a[0], *'{check}'.split()], stdin=s.DEVNULL, capture_output=True).stdout; "
    "a = a if r and r.strip() == b'ready' else a[a.index('--') + 1 :]; "
    "sys.exit(s.call([which(a[0]) or a[0], *a[1:]]))"
)


def words_for(program: Sequence[str], verb: str, windows: bool = os.name == "nt") -> list[str]:
    """What goes before `program verb … -- command`."""
    check = " ".join([*program[1:], "--ready", verb])
    if windows:
        return [getattr(sys, "_base_executable", sys.executable), "-ISc", _PYTHON.format(check=check)]
    return ["/bin/sh", "-c", _SHELL.format(check=check)]


def script_of(words: Sequence[str]) -> str:
    """The script that `words` start with, or "". The wrappers of release 0.1.0 have none."""
    return words[2] if words[SIZE:] and words[1] in ("-c", "-ISc") and "--ready " in words[2] else ""
