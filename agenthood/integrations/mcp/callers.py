"""Who is calling: the session, the consumer's label, the host and its model family."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from agenthood.core.recent import Recent
from agenthood.hosts.registry import host_of_client
from agenthood.records import clean_name

CLIENT_HEADER = "x-agenthood-client"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
MAX_CONSUMER_BYTES, MAX_SESSIONS = 96, 10_000
_READ = 1000  # characters that are read of a text that a client sent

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
        return cls(*map(bounded, texts))


NO_HINTS = Hints()


class Session:
    """One client's connection to a server."""

    def __init__(self) -> None:
        self.id = os.urandom(8).hex()  # never the transport's own, which is a credential
        self.client = ""  # from `initialize`
        self.handshake: object = None  # an SDK's own object, kept so that no other gets its id
        self.instructions = ""
        self.defined: set[str] = set()


class Sessions(Recent[object, Session]):
    """Sessions by any key. Past the limit, the one that has been quiet for longest is forgotten."""

    def __init__(self) -> None:
        super().__init__(MAX_SESSIONS)

    def of(self, key: object, fresh: bool = False) -> Session:
        """The key's session. It is a new one if the key has none, or with `fresh`."""
        known = self.get(key)
        return known if known and not fresh else self.put(key, Session())


class Caller(NamedTuple):
    """Who sent a request, and the model family that its result is counted for."""

    consumer: str
    source: str
    host: str
    model: str | None


@lru_cache(maxsize=1024)
def identify(hints: Hints, client: str, host_app: str = "") -> Caller:
    """The caller. Its name comes from the first of the sources below that has one."""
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
    """The client's name, from `initialize` or, since revision 2026-07-28, from any request's `_meta`."""
    meta = params.get("_meta")
    match (meta.get(CLIENT_INFO) if isinstance(meta, Mapping) else None) or params.get("clientInfo"):
        case {"name": str(name)}:
            return bounded(name)
    return ""


def bounded(text: str) -> str:
    """The start of a text that a client sent, which may be of any length."""
    return text[:_READ]


def _label(text: str) -> str:
    return clean_name(" ".join(text.split()), MAX_CONSUMER_BYTES)


def _host(name: str) -> tuple[str, str | None]:
    if host := host_of_client(name):
        return host.value, host.traits.family
    return _label(name), next((model for words, model in _FAMILIES if re.search(words, name.lower())), None)
