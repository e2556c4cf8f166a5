"""Gemini CLI's `AfterModel` fires for each streamed chunk, with usage so far. The last chunk is the turn."""

import hashlib
import os
import time
from contextlib import suppress

from agenthood.formats.usage import field, read_usage
from agenthood.guard import note_fault
from agenthood.model import Confidence, Step, clean_name
from agenthood.sources.hooks.payload import UNKNOWN, Payload
from agenthood.store import journal

EVENT = "AfterModel"
_CLAIM_SECONDS = 3600


def read_turn(payload: Payload, call: Step) -> Step | None:
    """It has no cost: not every release tells the hook how much of the prompt was cached."""
    response = payload.fields.get("llm_response")
    if not any(field(each, "finishReason") for each in field(response, "candidates") or ()):
        return None
    if (usage := read_usage(response)) is None:
        note_fault("hook", "NoUsage")
        return None
    total = int(field(field(response, "usageMetadata"), "totalTokenCount") or 0)
    model = field(payload.fields.get("llm_request"), "model")
    return call.beside(
        "model_turn",
        provider="google",
        model=clean_name(model.removeprefix("models/")) if isinstance(model, str) else UNKNOWN,
        confidence=Confidence.NATIVE,
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        output_tokens=max(usage.output, total - usage.prompt),  # thoughts show only in the total
        session=call.session,
        host=call.host,
    )


def claim(home: str, payload: bytes) -> bool:
    """Every hook of an event gets the same payload, stamped with its time. The first to ask has the turn."""
    folder = os.path.join(journal.folder_of(home), "turns")
    try:
        journal.create_subfolder(folder)
        name = hashlib.blake2b(payload, digest_size=12).hexdigest()
        os.close(os.open(os.path.join(folder, name), os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        # Where nothing can be written StatsD still gets the turn, and the journal reports the fault.
        return not isinstance(error, FileExistsError)
    for entry in os.scandir(folder):
        with suppress(FileNotFoundError):
            if entry.stat().st_mtime < time.time() - _CLAIM_SECONDS:
                os.unlink(entry)
    return True
