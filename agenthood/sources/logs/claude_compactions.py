"""Claude Code's requests to compact a conversation, which are in no transcript."""

from collections.abc import Iterator

from agenthood.formats.anthropic import AnthropicUsage
from agenthood.sources.logs import claude
from agenthood.sources.logs.readers import Lines
from agenthood.sources.logs.records import COMPACTION, Record, Request, as_name, digest, epoch_ms


class Half(Record):
    model: str | None = None
    usage: AnthropicUsage | None = None


class ModelCall(Record):
    source: str | None = None
    sent: Half | None = None
    came: Half | None = None


class Line(claude.Entry):
    attachment: ModelCall | None = None


class Compactions(Lines):
    """One line names the model, and a later one has the usage."""

    RECORD = Line
    NEEDLES = (b'"model_call"',)
    SPARSE = True

    model: str = ""

    def take(self, line: Line, path: str) -> Iterator[Request]:
        if (call := line.attachment) is None or call.source != "compact":
            return
        if call.sent:
            self.model = as_name(call.sent.model or "")
        if call.came and call.came.usage and line.timestamp:
            key, ts = digest(f"claude compact {line.uuid} {line.timestamp}"), epoch_ms(line.timestamp)
            (model, usage, charge), *others = call.came.usage.billed(self.model)
            where = claude.whose(line, path)[0], claude.project_of(line, path), COMPACTION
            request = Request(key, ts, usage, claude.provider_of(model), model, *where, charge=charge)
            request.branch, request.subagent_type = line.branch, COMPACTION
            yield from claude.with_iterations(request, others)
