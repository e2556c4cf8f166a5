"""The lines of the predecessors' logs, as steps. Only names and numbers are carried over."""

from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.json import Decoder

from agenthood.measure.prices.book import PriceBook
from agenthood.measure.prices.sellers import provider_id
from agenthood.records import NANO, Confidence, Step, Usage, clean_name
from agenthood.store.imports.values import UNKNOWN, Count, Epoch, Moment, epoch_ms


class Cost(Struct, rename="camel", gc=False):
    """A line of the TypeScript agenthood's costs.jsonl."""

    timestamp: Moment
    prompt_tokens: Count
    completion_tokens: Count
    total_tokens: Count | None = None
    cost_usd: Annotated[float, Meta(ge=0, le=10**6)] | None = None
    member: str | None = None
    model: str | None = None
    provider: str | None = None

    def step(self, prices: PriceBook) -> Step:
        """The model request that the line stands for."""
        from agenthood.measure.prices import catalog  # slow to import

        model = clean_name(self.model or UNKNOWN)
        provider = clean_name(provider_id(self.provider or "") or catalog.maker_of(model) or UNKNOWN)
        # Some providers count reasoning in the total alone.
        output = max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)
        call = Step(epoch_ms(self.timestamp), "model", "", clean_name(self.member or ""))
        call.provider, call.model, call.confidence = provider, model, Confidence.NATIVE
        call.input_tokens, call.output_tokens = self.prompt_tokens, output
        if self.cost_usd:
            call.cost = round(self.cost_usd * NANO)
        elif prices.cost(provider, model, Usage(self.prompt_tokens, output=output), call.ts) == 0:
            call.cost = 0  # otherwise a zero may stand for a price that was not known
        return call


class Telemetry(Struct, rename="camel", gc=False):
    """A line of agent-connector's telemetry.ndjson."""

    ts: Epoch
    tool_name: str
    input_tokens: Count
    output_tokens: Count
    id: str | int | None = None
    scope: Literal["call", "tool_defs", "hook", "model_turn"] = "call"
    surface_kind: Literal["server", "hook"] | None = None  # the static kinds are never stored
    connector_id: str | None = None
    host_platform: str | None = None
    session_id: str | None = None
    project_dir: str | None = None
    confidence_source: Confidence | None = None
    is_error: bool | None = None
    install_scope: str | None = None
    launch_method: str | None = None

    def step(self, prices: PriceBook) -> Step:
        """The call, definition, dispatch or turn that the line stands for."""
        if self.scope == "model_turn":
            step = Step(self.ts, "model_turn", provider=UNKNOWN, model=UNKNOWN)
        else:
            step = Step(
                self.ts,
                scope := "hook" if self.surface_kind == "hook" else self.scope,
                clean_name(self.tool_name),
                seen_by="" if scope == "hook" else "server",
                server=clean_name(self.connector_id or ""),
                outcome="failed" if self.is_error else "succeeded",
                install_scope=_known(self.install_scope),
                launch=_known(self.launch_method),
            )
        step.input_tokens, step.output_tokens = self.input_tokens, self.output_tokens
        step.confidence = self.confidence_source or Confidence.HEURISTIC
        step.project, step.host = _folder_name(self.project_dir or ""), _known(self.host_platform)
        step.session = clean_name(self.session_id or "")
        return step


_read_cost, _read_telemetry = Decoder(Cost, strict=False).decode, Decoder(Telemetry, strict=False).decode


def read_row(line: str) -> Cost | Telemetry:
    """One line of either log. Its keys tell which, so the file may have any name."""
    return _read_cost(line) if '"promptTokens"' in line or '"costUsd"' in line else _read_telemetry(line)


def _known(name: str | None) -> str:
    return "" if name in (None, UNKNOWN) else clean_name(name)


@lru_cache(maxsize=1024)
def _folder_name(path: str) -> str:
    return clean_name(PureWindowsPath(path).name)  # which knows both separators
