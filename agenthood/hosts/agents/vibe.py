"""Mistral Vibe: one growing sum per session, in its metadata or else in its latest snapshot."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from msgspec import ValidationError, convert, field

from agenthood.formats.values import Count, children, text_in
from agenthood.hosts.logs.projects import project_at
from agenthood.hosts.logs.readers import Document, Log, settings_at, under
from agenthood.hosts.logs.records import LoggedRequest, Record, cache_inside, digest, epoch_ms
from agenthood.hosts.paths import above, roots


class Stats(Record):
    """The sum in the metadata. The prompt has the cache in it."""

    session_prompt_tokens: Count = 0
    session_cached_tokens: Count = None
    session_completion_tokens: Count = 0


class Counts(Record, rename="camel"):
    """The same sum in a snapshot."""

    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    output_tokens: Count = 0


class State(Record, rename="camel"):
    """A session in a snapshot."""

    root_session_id: str | None = None
    token_usage: Counts | None = None


class Meta(Record):
    """A session's meta.json."""

    session_id: str
    start_time: datetime
    end_time: datetime | None = None
    git_branch: str | None = None
    environment: Any = None
    config: Any = None
    stats: Stats = field(default_factory=Stats)


class Session(Document):
    """One session's sum, which is dated at its start when it is first read."""

    RECORD = Meta
    SPARSE = True  # it is written before the first answer

    @classmethod
    def companions(cls, path: str) -> Iterable[str]:
        return (os.path.join(above(path, 1), "CURRENT"),)

    def take(self, meta: Meta, path: str) -> Iterator[LoggedRequest]:
        old, state = meta.stats, self._snapshot(above(path, 1))
        counts = state.token_usage or Counts(
            old.session_prompt_tokens, old.session_cached_tokens, old.session_completion_tokens
        )
        root = state.root_session_id or meta.session_id
        if os.path.basename(above(path, 2)) == "agents":
            root = text_in(settings_at(above(path, 3), "meta.json"), "session_id") or root
        yield LoggedRequest(
            digest(f"vibe {meta.session_id} {bool(state.token_usage)}"),
            epoch_ms(meta.start_time),
            cache_inside(counts.input_tokens, counts.cached_input_tokens, 0, counts.output_tokens),
            "",
            _model(meta.config or _users_config(above(path, 1))),
            root,
            project_at(text_in(meta.environment, "working_directory"), in_git=bool(meta.git_branch)),
            "" if root == meta.session_id else meta.session_id,
            summed=1,
            branch=meta.git_branch or "",
            doubts=("borrowed",) if counts.cached_input_tokens is None else (),  # all at the fresh rate
            local_id=True,
            grown_at=epoch_ms(meta.end_time) if meta.end_time else 0,
        )

    def _snapshot(self, folder: str) -> State:
        if (saved := _latest(folder, "projection-state.json")) is not None:
            try:
                return convert(saved["snapshot"]["session"], State)
            except (ValidationError, LookupError, TypeError):
                self.bad += 1
        return State()


def logs() -> Iterator[Log]:
    """The metadata of each session."""
    for root in roots("VIBE_HOME", "~/.vibe"):
        yield from under(os.path.join(root, "logs", "session"), "meta.json", Session)


def _latest(folder: str, name: str) -> dict[str, Any] | None:
    """A file of the session's latest snapshot, if it has snapshots."""
    generation = text_in(settings_at(folder, "CURRENT"), "generation")
    return settings_at(folder, "generations", generation, name) if generation.isdigit() else None


def _users_config(folder: str) -> dict[str, Any]:
    """The user's settings, for the first releases with snapshots, which keep none in the metadata."""
    alias = text_in(_latest(folder, "runtime-state.json"), "session_metadata", "active_model")
    return {**settings_at(above(folder, 4), "config.toml"), "active_model": alias}


def _model(config: Any) -> str:
    """The active model's name. The settings give it by an alias."""
    alias = text_in(config, "active_model")
    listed = children(config.get("models") if isinstance(config, dict) else None)
    named = (text_in(model, "name") for key, model in listed if alias in (key, model.get("alias")))
    return text_in(config, "model_name") or next(named, alias)
