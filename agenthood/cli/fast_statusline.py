"""`agenthood usage statusline` without Typer, since Claude Code runs it after every message."""

import sys

from agenthood.errors import AgenthoodError

_MOST_BYTES = 2**20


def print_line() -> None:
    """Print one line for the session that stdin describes. Whatever goes wrong is that line."""
    try:
        from agenthood import config
        from agenthood.reports.usage.statusline import line

        described = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(_MOST_BYTES)
        text = line(config.load(), described)
    except AgenthoodError as error:
        text = f"agenthood: {error}"
    except Exception as error:
        text = f"agenthood: no figures ({type(error).__name__}); try `agenthood usage report`"
    try:
        with open(1, "wb", closefd=False) as stdout:  # in UTF-8 whatever the locale
            stdout.write(" ".join(text.split()).encode(errors="replace") + b"\n")
    except OSError:  # the host has moved on to a newer line
        return
