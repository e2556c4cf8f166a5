"""Every wire format. A new one is a module and a line here."""

from agenthood.formats.anthropic.messages import Messages
from agenthood.formats.base import Format, Summary
from agenthood.formats.batches.files import BatchFiles, unwrap
from agenthood.formats.bedrock_converse import Converse
from agenthood.formats.billing import BATCH
from agenthood.formats.cohere import Cohere, Rerank
from agenthood.formats.gemini.generate import Gemini
from agenthood.formats.gemini.interactions import Interactions
from agenthood.formats.hosted import Hosted, InvokeModel
from agenthood.formats.ollama import Ollama
from agenthood.formats.openai.chat import Chat
from agenthood.formats.openai.media import Media, Speech
from agenthood.formats.openai.responses import Responses
from agenthood.formats.values import field

# A URL or a response belongs to the first format that matches it.
FORMATS: tuple[Format, ...] = (
    Chat(),
    Ollama(),
    Media(),
    Responses(),
    Messages(),
    Converse(),
    InvokeModel(),
    Hosted(),
    Gemini(),
    Interactions(),
    Cohere(),
    Rerank(),
    Speech(),
    BatchFiles(),
)


def usage_part(response: object) -> object:
    """A response's usage object, if it has one where most formats do."""
    return field(response, "usage", "usage_metadata", "usageMetadata")


def summarize(response: object) -> tuple[Format, Summary] | None:
    """Read a response, a stream's last event or a usage object, as a dict or an SDK's object."""
    usage = usage_part(response)
    if usage is None and (inner := field(response, "response", "interaction")) and not isinstance(inner, str):
        response, usage = inner, usage_part(inner)
    for form in FORMATS:
        if form.claims(response, response if usage is None else usage):
            form.take(summary := Summary(), response)
            if summary.counts is None:
                form.take(summary, {"usage": response if usage is None else usage})
            return form, summary
    return None


def summarize_batch_result(entry: object) -> tuple[Format, Summary] | None:
    """Read one entry of a batch's results, at the batch price. None if it is no such entry, or failed."""
    key, response = unwrap(entry) or ("", None)
    if found := summarize(response):
        summary = found[1]
        summary.batch_key, summary.tier = key, BATCH
    return found
