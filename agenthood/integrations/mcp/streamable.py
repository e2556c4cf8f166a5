"""The streamable HTTP proxy: it listens, and gives each client a thread."""

import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from agenthood import config
from agenthood.errors import AgenthoodError
from agenthood.integrations.mcp import feed
from agenthood.integrations.mcp.feed import Feed, Options
from agenthood.integrations.mcp.forwarding import Proxy
from agenthood.integrations.mcp.origins import OriginCheck
from agenthood.integrations.mcp.upstream import Pool, Upstream

STOP_SECONDS = 1.0  # that a stop waits for replies; an event stream never ends by itself


def serve(options: Options, url: str, host: str, port: int, allowed: Sequence[str] = ()) -> None:
    """Runs until SIGINT or SIGTERM."""
    upstream, check, settings = Upstream(url), OriginCheck(host, allowed), config.load(options.home or None)
    pool, measuring, stopped = Pool(upstream.url), settings.telemetry.enabled, list[int]()
    with _bind(host, port) as listening, closing(Feed(options, "http", measuring=measuring)) as copy:
        proxy = Proxy(upstream, pool, check, copy, settings.home if measuring else None)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, _: stopped.append(number))
        feed.say(f"serving http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/mcp")
        listening.settimeout(0.25)
        while not stopped:
            try:
                threading.Thread(target=proxy.attend, args=[listening.accept()[0]], daemon=True).start()
            except TimeoutError:
                pass
            except (OSError, RuntimeError):  # out of descriptors or threads, until some client leaves
                time.sleep(0.1)
        listening.close()
        deadline = time.monotonic() + STOP_SECONDS
        while proxy.busy and time.monotonic() < deadline:
            time.sleep(0.02)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise AgenthoodError(
            f"cannot listen on {host}:{port} ({cause}); pass another --port or --host"
        ) from error
