"""The stdio proxy: two threads that copy bytes, around a server in a process group of its own."""

import os
import threading
import time
from collections.abc import Sequence

from agenthood import system
from agenthood.core import proxied
from agenthood.integrations.mcp import feed
from agenthood.integrations.mcp.feed import Feed, Options
from agenthood.subprocesses import Child, Pump, Signals, end_like, release, why_not_started

GRACE_SECONDS = 2.0  # between asking a server to end and making it

_LAUNCHERS: dict[tuple[str, ...], str] = {
    **{(name,): name for name in ("npx", "bunx", "uvx", "node")},
    ("nodejs",): "node",
    ("npm", "exec"): "npx",
    ("bun", "x"): "bunx",
    ("uv", "tool", "run"): "uvx",
}


def serve(options: Options, command: Sequence[str]) -> None:
    """Run the server behind the proxy. This never returns: the process ends as the server did."""
    signals, inner = Signals(), proxied.on_stdio()  # of two proxies around one server, the outer one measures
    (stdin, to_server), (from_server, stdout) = os.pipe(), os.pipe()
    for fd in (from_server, 1):  # so that a long reply crosses in few writes
        system.widen_pipe(fd, 2**18)
    env = {**os.environ, proxied.VARIABLE: proxied.stdio_token(stdin, stdout)}
    try:
        server = Child(command, signals, own_group=True, stdin=stdin, stdout=stdout, env=env)
    except OSError as error:
        code, problem = why_not_started(command[0], error)
        feed.say(problem)
        raise SystemExit(code) from None
    release(stdin, stdout)

    copy = Feed(options, launch_method(command), server.pid, measuring=not inner)
    requests = Pump(0, to_server, lambda data: copy.send(feed.REQUEST if data else feed.SENT, 0, data))
    replies = Pump(from_server, 1, lambda data: copy.send(feed.REPLY, 0, data))
    threading.Thread(target=_end_if_deserted, args=[server.pid], daemon=True).start()
    code = server.finish()

    client_left = bool(signals.received) or (requests.source_ended and not code)
    system.stop_group(server.pid)  # what it started and left behind
    replies.join(GRACE_SECONDS)
    system.stop_group(server.pid, force=True)
    replies.catch_up(signals)
    copy.send(feed.END, 0, feed.CLIENT_LEFT if client_left else feed.SERVER_LEFT)
    copy.close()
    end_like(code)


def launch_method(command: Sequence[str]) -> str:
    """How a command starts its server: `npx`, `uvx` and so on, or `binary`."""
    words = [os.path.splitext(word.replace("\\", "/").rpartition("/")[2])[0].lower() for word in command]
    if words[0] in ("env", "cmd"):  # these only start the real command
        words = [word for word, raw in zip(words, command, strict=True) if not _is_setting(raw)][1:]
    return next((name for start, name in _LAUNCHERS.items() if tuple(words[: len(start)]) == start), "binary")


def _is_setting(word: str) -> bool:
    return "=" in word or word.startswith("-") or word.lower() in ("/c", "/d", "/s")


def _end_if_deserted(server_pid: int) -> None:
    """End the server once the host is gone. A dead host sends no signal, and some servers ignore EOF."""
    while not system.hung_up(1):
        time.sleep(1)
    for force in (False, True):
        time.sleep(GRACE_SECONDS)
        system.stop_group(server_pid, force)
