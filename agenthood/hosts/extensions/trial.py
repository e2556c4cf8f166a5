"""Start an MCP server or a hook once, as a host would, to see what it gives the model. Only on request."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from agenthood import system
from agenthood.errors import AgenthoodError

MAX_OUTPUT_BYTES = 64 * 2**20
_GRACE_SECONDS, _STDERR_BYTES = 1.0, 400
_CLIENT = {"name": "agenthood", "version": "1"}
_HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT}
_STATELESS = {  # since this revision, each request carries what the handshake did
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
_NO_SUCH_METHOD = -32601

Json = dict[str, Any]


class Failed(AgenthoodError):
    """The program did not start, ended early, hung or gave an error."""


class Command(NamedTuple):
    """A program to start, and how long to wait for all that is wanted of it."""

    words: Sequence[str]
    seconds: float
    env: Mapping[str, str] | None = None  # added to ours
    folder: str | None = None


class Listing(NamedTuple):
    """What a server tells a host before any call."""

    name: str
    instructions: str
    tools: list[Json]


def list_tools(command: Command) -> Listing:
    """Every page of a stdio server's tools. No tool is called."""
    with _started(command) as program:
        client, meta = _Client(program), dict[str, Any]()
        if "error" in (reply := client.ask("initialize", _HANDSHAKE)):
            meta = {"_meta": _STATELESS}
            reply = newer if "result" in (newer := client.ask("server/discover", meta)) else reply
        about = _result(reply, "initialize")
        if not meta:
            program.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools: list[Json] = []
        cursor: Json = {}
        while True:  # a server whose pages never end runs out of time
            reply = client.ask("tools/list", meta | cursor)
            unknown = _object(reply, "error").get("code") == _NO_SUCH_METHOD
            if unknown and "tools" not in _object(about, "capabilities"):
                break
            page = _result(reply, "tools/list")
            if not isinstance(listed := page.get("tools"), list) or any(
                type(each) is not dict for each in listed
            ):
                raise Failed("its answer to tools/list is no list of tools")
            tools += listed
            if not page.get("nextCursor"):
                break
            cursor = {"cursor": page["nextCursor"]}
    info = _object(about, "serverInfo") or _object(
        _object(about, "_meta"), "io.modelcontextprotocol/serverInfo"
    )
    return Listing(str(info.get("name") or ""), str(about.get("instructions") or ""), tools)


def hook_context(command: Command, event: str) -> str:
    """The text that a hook adds to a new session."""
    payload = {"hook_event_name": event, "source": "startup", "session_id": "footprint", "cwd": os.getcwd()}
    with _started(command) as program:
        program.send(payload, last=True)
        text = b"".join(iter(lambda: program.line(event), b"")).decode(errors="replace").strip()
        if program.exit_code() != 0:
            raise program.failure("failed")
    try:
        reply = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if not isinstance(reply, dict):
        return text
    return str(
        _object(reply, "hookSpecificOutput").get("additionalContext") or reply.get("additional_context") or ""
    )


class _Program:
    """A running program whose lines can be waited for, up to one deadline."""

    def __init__(self, process: "subprocess.Popen[bytes]", stderr: int, seconds: float) -> None:
        self._process, self._stderr, self._seconds = process, stderr, seconds
        self._deadline, self._bytes = time.monotonic() + seconds, 0
        self._lines: queue.Queue[bytes] = queue.Queue(1000)
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        for work in (self._read, self._write):  # either can block for as long as the program likes
            threading.Thread(target=work, daemon=True).start()

    def send(self, message: Json, last: bool = False) -> None:
        self._outbox.put(json.dumps(message).encode() + b"\n")
        if last:
            self.close_input()

    def close_input(self) -> None:
        self._outbox.put(b"")

    def line(self, awaited: str) -> bytes:
        """The next line, or nothing once the program has ended."""
        while time.monotonic() < self._deadline:
            ended = self._process.poll() is not None  # what it started may keep its output open
            try:
                line = self._lines.get(timeout=_GRACE_SECONDS if ended else 0.05)
            except queue.Empty:
                if ended:
                    return b""
                continue
            self._bytes += len(line)
            if self._bytes > MAX_OUTPUT_BYTES:
                raise Failed(f"it wrote over {MAX_OUTPUT_BYTES >> 20} MB")
            return line
        raise self.failure(f"did not answer {awaited} within {self._seconds:g} s; --timeout gives it longer")

    def exit_code(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(_GRACE_SECONDS)
        return None

    def failure(self, what: str) -> Failed:
        os.lseek(self._stderr, max(os.fstat(self._stderr).st_size - _STDERR_BYTES, 0), os.SEEK_SET)
        said = " ".join(os.read(self._stderr, _STDERR_BYTES).decode(errors="replace").split())
        code = self._process.poll()
        ending = "" if code is None else f" (exit code {code})" if code >= 0 else f" (signal {-code})"
        return Failed(f"it {what}{ending}" + (f"; its stderr ends: {said}" if said else ""))

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as stdout:
            while line := stdout.readline(MAX_OUTPUT_BYTES + 1):
                self._lines.put(line)
        self._lines.put(b"")

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as stdin:
            for data in iter(self._outbox.get, b""):
                stdin.write(data)
                stdin.flush()


class _Client:
    """One request at a time. Lines that are not messages are passed over, as hosts do."""

    def __init__(self, program: _Program) -> None:
        self._program, self._ids = program, count(1)

    def ask(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        self._program.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        while line := self._program.line(method):
            with suppress(ValueError, RecursionError):
                match json.loads(line.decode("utf-8-sig", "replace")):
                    case {"method": asked, "id": theirs}:
                        refusal = {"error": {"code": _NO_SUCH_METHOD, "message": "Method not found"}}
                        answer: Json = {"result": {}} if asked == "ping" else refusal
                        self._program.send({"jsonrpc": "2.0", "id": theirs, **answer})
                    case {"id": answered} as reply if answered == number:
                        return dict(reply)
        self._program.exit_code()
        raise self._program.failure(f"ended before it answered {method}")


@contextmanager
def _started(command: Command) -> Iterator[_Program]:
    """However the block ends, and also on SIGTERM, the program and all that it started are ended."""
    # A server that has agenthood in it would record this listing as a session.
    env, pipe = {**os.environ, **(command.env or {}), "AGENTHOOD_TELEMETRY": "0"}, subprocess.PIPE
    first, *rest = command.words
    with tempfile.TemporaryFile("a+b") as stderr:
        try:
            process = subprocess.Popen(
                [shutil.which(first, path=env.get("PATH")) or first if os.name == "nt" else first, *rest],
                stdin=pipe,
                stdout=pipe,
                stderr=stderr,
                env=env,
                cwd=command.folder,
                process_group=system.OWN_GROUP,
            )
        except (OSError, ValueError) as error:
            raise Failed(f"{first!r} cannot be started: {getattr(error, 'strerror', error)}") from None
        usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        program = _Program(process, stderr.fileno(), command.seconds)
        try:
            yield program
            program.close_input()  # the polite way, which lets `docker run -i` stop its container
            program.exit_code()
        finally:
            program.close_input()
            system.stop_group(process.pid)
            program.exit_code()
            system.stop_group(process.pid, force=True)
            process.wait()
            signal.signal(signal.SIGTERM, usual)


def _result(reply: Json, method: str) -> Json:
    if not isinstance(result := reply.get("result"), dict):
        raise Failed(f"it refused {method}: {str(_object(reply, 'error').get('message'))[:200]}")
    return result


def _object(holder: Json, key: str) -> Json:
    return value if isinstance(value := holder.get(key), dict) else {}
