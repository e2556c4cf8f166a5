"""The stdio proxy: two threads that copy bytes, around a server in a process group of its own."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from agenthood import system
from agenthood.core import proxied
from agenthood.integrations.mcp import feed
from agenthood.integrations.mcp.feed import Feed, Options

CHUNK, _SHORT = 2**18, 2**14
GRACE_SECONDS = 2.0  # between asking a server to end and making it

_LAUNCHERS: dict[tuple[str, ...], str] = {
    **{(name,): name for name in ("npx", "bunx", "uvx", "node")},
    ("nodejs",): "node",
    ("npm", "exec"): "npx",
    ("bun", "x"): "bunx",
    ("uv", "tool", "run"): "uvx",
}


def serve(options: Options, command: Sequence[str]) -> None:
    """Never returns: this process ends as the server did."""
    server = None
    signals = system.relay_signals(
        lambda number: system.signal_group(server.pid, number) if server else None, same_group=False
    )
    inner = proxied.on_stdio()  # of two proxies around one server, the outer one measures
    server, to_server, from_server = _start(command)
    for number in list(signals):  # any that came while it started
        system.signal_group(server.pid, number)

    copy = Feed(options, launch_method(command), server.pid, measuring=not inner)
    requests, replies = _Pump(0, to_server, copy, feed.REQUEST), _Pump(from_server, 1, copy, feed.REPLY)
    threading.Thread(target=_end_if_deserted, args=[server.pid], daemon=True).start()
    code = server.wait()

    client_left = requests.source_ended or bool(signals)
    system.stop_group(server.pid)  # what it started and left behind
    replies.join(GRACE_SECONDS)
    system.stop_group(server.pid, force=True)
    while replies.is_alive() and replies.made_progress() and not signals:
        replies.join(0.2)
    copy.send(feed.END, 0, feed.CLIENT_LEFT if client_left and (signals or not code) else feed.SERVER_LEFT)
    copy.close()
    system.end_like(code)


def launch_method(command: Sequence[str]) -> str:
    """How a command starts its server: `npx`, `uvx` and so on, or `binary`."""
    words = [os.path.splitext(word.replace("\\", "/").rpartition("/")[2])[0].lower() for word in command]
    if words[0] in ("env", "cmd"):  # these only start the real command
        words = [word for word, raw in zip(words, command, strict=True) if not _is_setting(raw)][1:]
    return next((name for start, name in _LAUNCHERS.items() if tuple(words[: len(start)]) == start), "binary")


def _is_setting(word: str) -> bool:
    return "=" in word or word.startswith("-") or word.lower() in ("/c", "/d", "/s")


def _start(command: Sequence[str]) -> "tuple[subprocess.Popen[bytes], int, int]":
    (stdin, to_server), (from_server, stdout) = os.pipe(), os.pipe()
    for replies in (from_server, 1):  # so that a long reply crosses in one write
        system.widen_pipe(replies, CHUNK)
    try:
        server = subprocess.Popen(
            command,
            executable=shutil.which(command[0]),  # Windows finds `npx.cmd` no other way
            stdin=stdin,
            stdout=stdout,
            env={**os.environ, proxied.VARIABLE: proxied.stdio_token(stdin, stdout)},
            process_group=system.OWN_GROUP,
        )
    except OSError as error:
        feed.say(f"cannot start {command[0]!r}: {error.strerror}; after -- give the server's own command")
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None
    os.close(stdin)
    os.close(stdout)
    return server, to_server, from_server


class _Pump(threading.Thread):
    """Copies until either end closes, then closes the other, as a direct pipe would."""

    def __init__(self, source: int, sink: int, copy: Feed, kind: int) -> None:
        super().__init__(daemon=True)
        self._source, self._sink, self._copy, self._kind = source, sink, copy, kind
        self.source_ended = self._writing = self._moved = False
        self.start()

    def made_progress(self) -> bool:
        """Since it was last asked. A client that reads slowly is waited for."""
        moved, self._moved = self._moved, False
        return moved or self._writing

    def run(self) -> None:
        with suppress(OSError):
            self._pump()
        null = os.open(os.devnull, os.O_RDWR)
        for fd in (self._sink, self._source):
            os.dup2(null, fd)

    def _pump(self) -> None:
        buffer, sink, send, kind = memoryview(bytearray(CHUNK)), self._sink, self._copy.send, self._kind
        for fd in (self._source, sink):
            system.set_blocking(fd, True)
        with open(self._source, "rb", buffering=0, closefd=False) as source:
            while size := source.readinto(buffer):
                self._writing = self._moved = True
                # A request must be copied before its reply can exist, and a host may kill us the moment
                # that it has a short reply. A long one it is still reading while we copy.
                early = size < _SHORT or kind == feed.REQUEST
                data = rest = buffer[:size]
                if early:
                    send(kind, 0, data)
                while rest:
                    rest = rest[os.write(sink, rest) :]
                if not early:
                    send(kind, 0, data)
                self._writing = False
        self.source_ended = True
        if kind == feed.REQUEST:
            send(feed.SENT, 0)


def _end_if_deserted(server_pid: int) -> None:
    """A host that has died sends no signal, and some servers ignore the end of their input."""
    while not system.hung_up(1):
        time.sleep(1)
    for force in (False, True):
        time.sleep(GRACE_SECONDS)
        system.stop_group(server_pid, force)
