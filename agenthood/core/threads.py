"""Background threads and a lock that behave alike with real threads, gevent and eventlet.

Those two may patch the standard library at any moment. So nothing here keeps a primitive that they
replace: waiting is `time.sleep`, looked up each time, or else is only ever done between real threads.
"""

import _thread
import sys
import threading
import time
from _queue import Empty, SimpleQueue
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agenthood.guard import from_signal_handler, guard, signal_handlers
from agenthood_exporters.daemon import Daemon, is_green

IDLE_SECONDS = 2.0  # after which a thread ends; the next piece of work starts another
LOOP_WAIT_SECONDS = 0.01  # for which one turn of an event loop may be held up
MAX_WAIT_SECONDS = 30.0  # for a caller that holds a lock which the helper needs

Work = Callable[[], object]


def running_loop() -> Any:
    """The asyncio loop that runs in this thread, if one does."""
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find() if find else None


def _may_be_interrupted() -> bool:
    """Whether a signal handler of the program's may run, and raise, in this thread."""
    return threading.main_thread().ident == _thread.get_ident() and bool(signal_handlers())


class Lock:
    """Lets one thread or greenlet at a time do some work."""

    def __init__(self) -> None:
        self._holder: dict[None, int] = {}

    def run(self, work: Work) -> bool:
        """False, with nothing done, in a finalizer or signal handler that has interrupted the holder."""
        holder, me = self._holder, _thread.get_ident()
        if holder.get(None) == me:
            return False
        try:
            while holder.setdefault(None, me) != me and not sys.is_finalizing():  # which freezes threads
                time.sleep(0.0005)
            work()
        finally:
            if None in holder and holder[None] == me:
                del holder[None]
        return True


class Background:
    """A daemon thread that lives only while `has_work`, and does `one_pass` over and over."""

    def __init__(self, one_pass: Work, has_work: Callable[[], object]) -> None:
        self._one_pass, self._has_work = one_pass, has_work
        self._current: object = None  # stands for the thread that is in charge
        self._green = False
        self.ident = 0
        self.stopped = False

    def start(self) -> bool:
        """Call this after adding work. False if no thread can do it."""
        green = is_green()
        if self.stopped or (self._current and self._green == green):
            return not self.stopped
        self._current, self._green = (token := object()), green
        try:
            if green:  # `Thread.start` would switch to the program's other greenlets
                _thread.start_new_thread(self._serve, (token,))
            elif _may_be_interrupted():  # which would leave `Thread.start` half done
                _thread.start_new_thread(Daemon("agenthood", lambda: self._serve(token)).start, ())
            else:
                Daemon("agenthood", lambda: self._serve(token)).start()
        except BaseException as error:
            self._current = None
            if not isinstance(error, RuntimeError) or from_signal_handler(error):
                raise
            return False  # the system's limit, or the interpreter is shutting down
        return True

    def _serve(self, token: object) -> None:
        green, busy_at = is_green(), time.monotonic()
        self.ident = _thread.get_ident()
        while self._current is token and not self.stopped and green == is_green():
            if self._has_work():
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > IDLE_SECONDS:
                self._current, self.ident = None, 0
                if not self._has_work() or self._current:
                    return
                self._current, self.ident = token, _thread.get_ident()  # work came in between
            with guard("record"):
                self._one_pass()


class Helper:
    """Does work that a caller waits for, where the caller's own thread is no place for it.

    An event loop must keep turning. And an exception from a signal handler could be caught by any
    `except` in a library that the work calls, while it passes cleanly through a wait.
    """

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[Work, Work]] = SimpleQueue()
        self._unfinished = 0
        self._deadlines: dict[object, float] = {}
        self.thread = Background(self._do_next, lambda: self._unfinished)

    def run(self, work: Work, *, to_the_end: bool = True) -> None:
        """Do `work`. Unless `to_the_end`, an event loop goes on without it if it is slow."""
        loop = None if to_the_end else running_loop()
        if loop or _may_be_interrupted():
            done = SimpleQueue[None]()
            seconds = self._loop_wait(loop) if loop else MAX_WAIT_SECONDS
            if self._hand_over(work, lambda: done.put(None)):
                _wait(done, seconds)
                return
        work()

    async def run_async(self, work: Work) -> None:
        """Do `work`. Only slow work is awaited, since an await is a place to be cancelled at."""
        if not (loop := running_loop()):
            return self.run(work)
        done, future, seconds = SimpleQueue[None](), None, self._loop_wait(loop)

        def announce() -> None:
            done.put(None)
            if future is not None:
                with suppress(RuntimeError):  # the loop is closed
                    loop.call_soon_threadsafe(lambda: future.done() or future.set_result(None))

        if not self._hand_over(work, announce):
            work()
        elif not _wait(done, seconds):
            future = loop.create_future()
            if done.empty():
                await future
        return None

    def close(self) -> None:
        """Let the thread end now. Later work is done by its caller."""
        self.thread.stopped = True
        self._queue.put((tuple, tuple))

    def _loop_wait(self, loop: Any) -> float:
        """What is left of the wait that all the tasks in this turn of the loop share."""
        now, deadline = time.monotonic(), self._deadlines.get(loop)
        if deadline is None or now > deadline + 10 * LOOP_WAIT_SECONDS:  # the program itself holds it up
            self._deadlines = {loop: (deadline := now + LOOP_WAIT_SECONDS)}
            loop.call_soon(self._deadlines.clear)
        return max(deadline - now, 0)

    def _hand_over(self, work: Work, announce: Work) -> bool:
        if is_green() or self.thread.ident == _thread.get_ident() or not self.thread.start():
            return False
        self._unfinished += 1
        self._queue.put((work, announce))
        return self.thread.start()

    def _do_next(self) -> None:
        try:
            work, announce = self._queue.get(timeout=IDLE_SECONDS / 4)
        except Empty:
            return
        try:
            work()
        finally:
            self._unfinished -= 1
            announce()


def _wait(done: "SimpleQueue[None]", seconds: float) -> bool:
    try:
        done.get(timeout=seconds)
    except Empty:
        return False
    return True
