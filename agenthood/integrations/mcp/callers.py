"""Who is calling: the session, the consumer's label, the host and its model family."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from agenthood.hosts.registry import host_of_client
from agenthood.records import clean_name

CLIENT_HEADER = "x-agenthood-client"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
MAX_CONSUMER_BYTES, MAX_SESSIONS = 96, 10_000
_READ = 1000  # characters of a stranger's text that are looked at

_FAMILIES = (("claude|anthropic", "claude"), ("openai|chatgpt|codex", "gpt-5"), ("gemini", "gemini"))


class Hints(NamedTuple):
    """What an HTTP request says of its sender."""

    query: str = ""
    header: str = ""
    user_agent: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str], headers: Mapping[str, str]) -> "Hints":
        """The hints in a request's query and headers."""
        texts = (query.get("consumer", ""), headers.get(CLIENT_HEADER, ""), headers.get("user-agent", ""))
        return cls(*(text[:_READ] for text in texts))


NO_HINTS = Hints()


class Session:
    """One client's connection to a server."""

    def __init__(self) -> None:
        self.id = os.urandom(8).hex()  # never the transport's own, which is a credential
        self.client = ""  # from `initialize`
        self.instructions = ""
        self.defined: set[str] = set()


class Sessions:
    """Sessions by any key. The one that was quiet for longest makes room."""

    def __init__(self) -> None:
        self._known: dict[object, Session] = {}

    def get(self, key: object, fresh: bool = False) -> Session:
        """The key's session, or a new one."""
        known = self._known.pop(key, None)
        return self.put(key, known if known and not fresh else Session())

    def put(self, key: object, session: Session) -> Session:
        """Make a session the key's."""
        self._known[key] = session
        if len(self._known) > MAX_SESSIONS:
            del self._known[next(iter(self._known))]
        return session


class Caller(NamedTuple):
    """Who sent a request, and the model family that its result is counted for."""

    consumer: str
    source: str
    host: str
    model: str | None


@lru_cache(maxsize=1024)
def identify(hints: Hints, client: str, host_app: str = "") -> Caller:
    """The caller, by the first of these that says anything."""
    labels = (
        (hints.query, "query"),
        (hints.header, "header"),
        (client, "client_info"),
        ("".join(hints.user_agent.split()[:1]), "user_agent"),
        ("unknown", "unknown"),
    )
    consumer, source = next((_label(text), source) for text, source in labels if text.strip())
    host, model = _host(client if client.strip() else host_app)
    return Caller(consumer, source, host, model or _host(host_app)[1])


def client_name(params: Mapping[str, Any]) -> str:
    """From `initialize`, or from the `_meta` that every request has since revision 2026-07-28."""
    meta = params.get("_meta")
    match (meta.get(CLIENT_INFO) if isinstance(meta, Mapping) else None) or params.get("clientInfo"):
        case {"name": str(name)}:
            return bounded(name)
    return ""


def bounded(text: str) -> str:
    """As much of a stranger's text as is looked at."""
    return text[:_READ]


def _label(text: str) -> str:
    return clean_name(" ".join(text.split()), MAX_CONSUMER_BYTES)


def _host(name: str) -> tuple[str, str | None]:
    if host := host_of_client(name):
        return host.value, host.traits.family
    return _label(name), next((model for words, model in _FAMILIES if re.search(words, name.lower())), None)
