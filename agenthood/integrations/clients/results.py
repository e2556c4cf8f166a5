"""Results that are fetched after their request: a background call's, and a batch's. Each counts once."""

import re
from collections.abc import Mapping
from time import perf_counter_ns

from agenthood.core import context, counted, models
from agenthood.formats.batches.reader import BatchReader
from agenthood.formats.routes import Request, Route
from agenthood.guard import guard
from agenthood.integrations.clients.attempt import Attempt
from agenthood.integrations.clients.model_call import ModelCall, in_background
from agenthood.integrations.clients.transports.body import Receiver
from agenthood.records import UNREADABLE_RESPONSE

_IN_BACKGROUND = re.compile(rb'"background":\s*true')


class Poll(Attempt):
    """Fetches a stored response. It is recorded only if it is a background call's, and has ended."""

    def __init__(self, request: Request, url: str) -> None:
        super().__init__()
        self._request, self._url, self._in_background, self._tail = request, url, False, b""

    def answered(self, status: int, headers: Mapping[str, str]) -> Receiver | None:
        self._reply = self._request.reply(headers)
        return self if status == 200 else None

    def receive(self, piece: bytes) -> None:
        with guard("instrument"):
            self._reply.feed(piece)
            self._in_background = self._in_background or bool(_IN_BACKGROUND.search(self._tail + piece))
            self._tail = (self._tail + piece[-32:])[-32:]

    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        with guard("instrument"):
            summary = self._reply.summary()
            if summary.pending or not summary.iterations():
                return
            call = in_background.pop(summary.id)
            if (call or self._in_background) and counted.is_new_batch_result(summary):
                call = call or ModelCall(self._request, self._url)
                call.step.once, summary.first_token_at = True, None
                counted.expect(call.receipt, call.buffer.counted_in())
                counted.settle(call.receipt, summary)
                call.record(self._reply, summary, exhausted=True, ended=perf_counter_ns())


class BatchDownload(Attempt):
    """Fetches a file that may hold a batch's results, which are recorded as they arrive."""

    def __init__(self, found: Route, url: str) -> None:
        super().__init__()
        self._provider, self._place = found.provider, context.current()
        self._reader: BatchReader | None = BatchReader(url)

    def answered(self, status: int, headers: Mapping[str, str]) -> Receiver | None:
        return self if status in (200, 206) else None

    def receive(self, piece: bytes) -> None:
        if self._reader and not self._reader.foreign:
            with guard("batch"):
                models.record_batch(self._place, self._reader.feed(piece), self._provider)

    def end(self, error: BaseException | None = None, exhausted: bool = False) -> None:
        reader, self._reader = self._reader, None
        if reader and exhausted and not reader.foreign:
            with guard("batch"):
                models.record_batch(self._place, reader.close(), self._provider)
                if reader.skipped:
                    self._place.buffer.write(
                        [self._place.step("unseen", UNREADABLE_RESPONSE, count=reader.skipped)]
                    )
