"""The wrapper where there is no fork, as on Windows: the host waits for the counting."""

import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from io import RawIOBase
from typing import IO, Any

from agenthood.hosts.hooks.dispatch import Capture, Dispatch

_GRACE_SECONDS = 1.0  # for a stream that is still open when the hook has ended


def run(command: list[str], record: Callable[[Dispatch], None] | None) -> int:
    """The hook's exit code. Without `record`, the hook has the streams to itself."""
    command = [shutil.which(command[0]) or command[0], *command[1:]]  # `npx` is npx.cmd
    if record is None:
        return subprocess.call(command)
    dispatch, started, pipe = Dispatch(), time.perf_counter_ns(), subprocess.PIPE
    hook = subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe)
    copiers = [
        threading.Thread(target=_copy, args=ends, daemon=True)
        for ends in (
            (_unbuffered(sys.stdin, "rb"), hook.stdin, dispatch.stdin),
            (hook.stdout, _unbuffered(sys.stdout, "wb"), dispatch.stdout),
            (hook.stderr, _unbuffered(sys.stderr, "wb"), dispatch.stderr),
        )
    ]
    for copier in copiers:
        copier.start()
    dispatch.returncode = hook.wait()
    dispatch.duration_us = (time.perf_counter_ns() - started) // 1000
    for copier in copiers:
        copier.join(_GRACE_SECONDS)
    record(dispatch)
    return dispatch.returncode


def _unbuffered(stream: IO[str], mode: str) -> IO[Any]:
    return open(stream.fileno(), mode, buffering=0, closefd=False)


def _copy(source: RawIOBase, sink: RawIOBase, capture: Capture) -> None:
    with source, sink:
        while data := source.read(2**16):
            capture.add(data)
            with suppress(OSError):  # a hook need not read its payload
                while data:
                    data = data[sink.write(data) :]
