"""Gemini CLI's `AfterModel` fires for each streamed chunk, with usage so far. The last chunk is the turn."""

from agenthood.formats.values import field, items, text, typed
from agenthood.guard import note_fault
from agenthood.hosts.hooks.payload import UNKNOWN, Payload
from agenthood.records import Confidence, Step

EVENT = "AfterModel"


def read_turn(payload: Payload, call: Step) -> Step | None:
    """The turn that this chunk ends, if it does. It has no cost, as the cached part may not be told."""
    from agenthood.formats.gemini.usage import GeminiUsage  # slow to import, and other events need neither
    from agenthood.formats.providers import model_name

    response = payload.fields.get("llm_response")
    if not any(field(each, "finishReason") for each in items(response, "candidates")):
        return None
    counts = typed(field(response, "usageMetadata"), GeminiUsage)
    if not (billed := counts and counts.billed()):
        note_fault("hook", "NoUsage")
        return None
    model = model_name(text(payload.fields.get("llm_request"), "model")) or UNKNOWN
    turn = call.beside("model_turn", provider="google", model=model, session=call.session, host=call.host)
    turn.confidence = Confidence.NATIVE
    turn.set_usage(billed[0].usage)
    return turn
