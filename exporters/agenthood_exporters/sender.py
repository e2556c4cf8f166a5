"""A bounded queue, and the thread that empties it.

The SDK's batch processor drops spans without a count, and holds up exit for as long as its exporter retries.
Threads here only poll: an event or a condition breaks when gevent patches after it was made.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from agenthood_exporters.daemon import Daemon, is_green

T = TypeVar("T")

MAX_QUEUED = 32_768
PATIENCE, MAX_WAIT = 0.7, 10.0  # seconds that a flush waits without progress, and in all
_POLL, _FLUSH_POLL, _LINGER = 0.02, 0.002, 5.0


class Sender(Generic[T]):
    """Calls `send(batch, timeout)` each interval, which gives a failure's cause. `dropped` gets losses."""

    def __init__(
        self,
        send: Callable[[list[T], float | None], str | None],
        dropped: Callable[[str, Sequence[T]], None],
        batch: int = MAX_QUEUED,
        interval: float = 1.0,
    ) -> None:
        self._send, self._dropped, self._batch, self._interval = send, dropped, batch, interval
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._pid = os.getpid()
        self._queue: deque[T] = deque()
        self._sending: deque[list[T]] = deque()  # whoever takes the batch from here accounts for it
        self._no_thread = [True]  # whoever takes this starts the thread
        self._hurry = False
        self._sent_at = self._failed_at = 0.0
        self.stalled = False  # a flush gave up, and no batch has gone through since

    def put(self, item: T) -> None:
        """Queue an item. In a forked child, what the parent had queued is left to the parent."""
        if self._pid != os.getpid():
            self._start_afresh()
        if len(self._queue) >= MAX_QUEUED:
            return self._dropped("QueueFull", [item])
        self._queue.append(item)
        self._hurry = self._hurry or len(self._queue) >= MAX_QUEUED // 4
        if self._no_thread and self._claim():
            try:
                Daemon("agenthood-sender", self._work).start()
            except RuntimeError:  # at interpreter shutdown, or past the system's limit
                self._no_thread.append(True)
        return None

    def hurry(self) -> None:
        """Send what is queued now."""
        self._hurry = bool(self._queue)

    def wait(self, since: float) -> None:
        """Wait for as long as the receiver keeps taking batches."""
        while self._pid == os.getpid() and (self._queue or self._sending):
            now = time.monotonic()
            left = min(max(since, self._sent_at) + PATIENCE, since + MAX_WAIT) - now
            if left <= 0 or self._failed_at > since:
                self.stalled = True
                return
            if self._no_thread and self._claim():
                self._send_batch(left)
                self._no_thread.append(True)
            else:
                self.hurry()
                time.sleep(_FLUSH_POLL)

    def give_up(self) -> None:
        """Count what is still unsent as lost."""
        if self._pid == os.getpid():
            lost = [item for batch in _take(self._sending, 1) for item in batch] + _take(
                self._queue, MAX_QUEUED
            )
            if lost:
                self._dropped("UnsentAtExit", lost)

    def _claim(self) -> bool:
        try:
            return self._no_thread.pop()
        except IndexError:
            return False

    def _work(self) -> None:
        """Ends when it has long been idle, and in a forked child, where a greenlet would live on."""
        pid, green, idle_since = os.getpid(), is_green(), time.monotonic()
        while True:
            time.sleep(_POLL)
            if pid != os.getpid():
                return
            if green != is_green():
                self._no_thread.append(True)
                return
            waited = time.monotonic() - idle_since
            if self._queue and (self._hurry or waited >= self._interval):
                while self._queue and pid == os.getpid():
                    self._hurry = False
                    self._send_batch(None)
                idle_since = time.monotonic()
            elif not self._queue and waited >= _LINGER:
                self._no_thread.append(True)
                if not self._queue or not self._claim():
                    return

    def _send_batch(self, timeout: float | None) -> None:
        sending, batch = self._sending, list[T]()
        sending.append(batch)  # first, so that a flush never finds both empty
        batch += _take(self._queue, self._batch)
        try:
            failure = self._send(batch, timeout)
        except Exception as error:
            failure = type(error).__name__
        if failure:
            if sending and self._pid == os.getpid() and sending is self._sending:
                self._dropped("ExportFailed", batch)
            self._failed_at = time.monotonic()
        else:
            self._sent_at, self.stalled = time.monotonic(), False
        sending.clear()


def flush(senders: Sequence[Sender[Any]]) -> None:
    """Wait for several senders side by side, so that a dead collector costs `PATIENCE` once."""
    since = time.monotonic()
    for sender in senders:
        sender.hurry()
    for sender in senders:
        sender.wait(since)


def _take(queue: deque[T], most: int) -> list[T]:
    taken: list[T] = []
    try:
        while len(taken) < most:
            taken.append(queue.popleft())
    except IndexError:
        pass
    return taken
