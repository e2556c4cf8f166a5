"""Turn a dispatch into its step. The host is no longer waiting."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from agenthood import home, system
from agenthood.core import process
from agenthood.core.context import current_buffer
from agenthood.guard import guard
from agenthood.hosts.agents.gemini import turns
from agenthood.hosts.hooks.payload import Payload
from agenthood.hosts.hooks.wrapper import Capture, Dispatch
from agenthood.measure.payloads import fill_sizes
from agenthood.measure.snapshots import Blob, Snapshot
from agenthood.measure.tokens import vocabulary
from agenthood.records import Outcome, clean_name
from agenthood.store.ledger import journal

EXIT_BLOCK = 2


def record(dispatch: Dispatch, name: str, host: str, install_scope: str) -> None:
    """Measure a dispatch, and journal and push it with any model turn that it reports."""
    with _one_at_a_time():
        shared = process.current()
        if not shared.enabled:
            return
        if shared.config.ledger.enabled:
            with suppress(OSError):  # the journal reports a home that cannot be written
                journal.create_folder(folder := journal.folder_of(shared.config.home))
                vocabulary.keep_index_in(folder)
        buffer, data = current_buffer(), bytes(dispatch.stdin.kept)
        payload = Payload(data)
        outcome, error = _outcome(dispatch.returncode)
        call = buffer.step(
            "hook",
            payload.event,
            dispatch.ts,
            server=clean_name(name),
            outcome=outcome,
            error=error,
            duration_us=dispatch.duration_us,
            session=payload.session,
            host=clean_name(payload.host(host)),
            install_scope=clean_name(install_scope),
        )
        call.project = payload.project()
        # A hook that blocks gives its reason on stderr, and the host hands that to the model.
        reply = [dispatch.stdout, dispatch.stderr] if dispatch.returncode == EXIT_BLOCK else [dispatch.stdout]
        fill_sizes(call, _frozen([dispatch.stdin]), _frozen(reply), payload.model)
        events = [call]
        with guard("hook"):
            turn = payload.event == turns.EVENT and turns.read_turn(payload, call)
            if turn and ("timestamp" not in payload.fields or turns.claim(shared.config.home, data)):
                events.append(turn)
    buffer.record(*events)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Hooks come in bursts, and a counter may load a vocabulary: queue up, or they take all the memory."""
    folder = home.find_home()
    with ExitStack() as locked:
        with suppress(OSError):  # a folder that cannot be locked only means no queue
            if not os.path.isdir(folder) and process.current().enabled:
                os.makedirs(folder, 0o700, exist_ok=True)
            fd = os.open(folder, os.O_RDONLY)
            locked.callback(os.close, fd)
            system.lock(fd)
        yield


def _outcome(returncode: int) -> tuple[Outcome, str]:
    """SIGTERM is how hosts end a hook that has timed out, so only an interrupt is a cancellation."""
    if returncode == 0:
        return "succeeded", ""
    if returncode in (-signal.SIGINT, 128 + signal.SIGINT):
        return "cancelled", ""
    return "failed", f"exit_{returncode}" if returncode > 0 else f"signal_{-returncode}"


def _frozen(captures: list[Capture]) -> Snapshot:
    kept = b"".join(each.kept for each in captures)
    rest = sum(each.size for each in captures) - len(kept)
    return (kept, Blob(rest)) if rest else kept
