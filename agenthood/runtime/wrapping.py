"""Wrap a function, coroutine or either kind of generator, and keep all that frameworks inspect."""

import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import CoroutineType, FunctionType
from typing import Any, Protocol

_BUILTINS_USED = ("BaseException", "StopIteration", "StopAsyncIteration", "isinstance")


class Activity(Protocol):
    """One invocation, already entered. None of its methods raises an `Exception`."""

    def pause(self) -> None:
        """Control is back with the consumer, before the invocation is over."""

    def resume(self) -> None: ...

    def produced(self, item: object) -> None: ...

    def prepare(self) -> Awaitable[None] | None:
        """Anything to await, so that `finish` does not block an event loop."""

    def finish(self, result: object, error: BaseException | None) -> None: ...


Begin = Callable[[tuple[Any, ...], dict[str, Any]], Activity | None]


def wrap(function: Any, begin: Begin) -> Any:
    """`begin` takes the arguments, and returns None when there is nothing to record."""
    kind = (
        function
        if inspect.isroutine(function) or isinstance(function, functools.partial)
        else function.__call__
    )
    if inspect.isasyncgenfunction(kind):
        wrapper = _async_generator(function, begin)
    elif inspect.isgeneratorfunction(kind):
        wrapper = _generator(function, begin)
    elif inspect.iscoroutinefunction(kind):
        wrapper = _coroutine(function, begin)
    else:
        wrapper = _plain(function, begin)
    # Some frameworks resolve string annotations in `__globals__`, so the wrapper takes the function's.
    # That is why the wrappers below reach everything but builtins through their closures.
    namespace = getattr(function, "__globals__", None)
    if namespace is not None and not any(name in namespace for name in _BUILTINS_USED):
        wrapper = FunctionType(wrapper.__code__, namespace, closure=wrapper.__closure__)
    return functools.update_wrapper(wrapper, function)


class _Idle:
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def produced(self, item: object) -> None: ...
    def prepare(self) -> None: ...
    def finish(self, result: object, error: BaseException | None) -> None: ...


async def finish_async(activity: Activity, result: object, error: BaseException | None) -> None:
    try:
        # A coroutine that is being closed may not await.
        if not isinstance(error, GeneratorExit) and (preparation := activity.prepare()):
            await preparation
    finally:
        activity.finish(result, error)


def _plain(function: Callable[..., Any], begin: Begin) -> Any:
    coroutine_type, await_later = CoroutineType, _await_later

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        activity = begin(args, kwargs)
        if activity is None:
            return function(*args, **kwargs)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            activity.finish(None, error)
            raise
        if isinstance(result, coroutine_type):  # an async function behind a plain decorator
            activity.pause()
            return await_later(result, activity)
        activity.finish(result, None)
        return result

    return wrapper


async def _await_later(work: Awaitable[Any], activity: Activity) -> Any:
    activity.resume()
    return await _coroutine(lambda: work, lambda *_: activity)()


def _coroutine(function: Callable[..., Awaitable[Any]], begin: Begin) -> Any:
    finish = finish_async

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        activity = begin(args, kwargs)
        if activity is None:
            return await function(*args, **kwargs)
        try:
            result = await function(*args, **kwargs)
        except BaseException as error:
            await finish(activity, None, error)
            raise
        await finish(activity, result, None)
        return result

    return wrapper


def _generator(function: Callable[..., Generator[Any, Any, Any]], begin: Begin) -> Any:
    idle = _Idle()

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        activity = begin(args, kwargs) or idle
        try:
            inner = function(*args, **kwargs)
            step: Any = inner.send
            value = None
            while True:
                item = step(value)
                activity.produced(item)
                activity.pause()
                try:
                    step, value = inner.send, (yield item)
                except BaseException as thrown:  # `close` arrives here too, as GeneratorExit
                    step, value = inner.throw, thrown
                activity.resume()
        except StopIteration as stop:
            activity.finish(stop.value, None)
            return stop.value
        except BaseException as error:
            activity.finish(None, error)
            raise

    return wrapper


def _async_generator(function: Callable[..., AsyncGenerator[Any, Any]], begin: Begin) -> Any:
    idle, finish, start = _Idle(), finish_async, _start_unhooked

    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        activity = begin(args, kwargs) or idle
        try:
            inner = function(*args, **kwargs)
            step = start(inner)
            while True:
                item = await step
                activity.produced(item)
                activity.pause()
                try:
                    step = inner.asend((yield item))
                except BaseException as thrown:
                    step = inner.athrow(thrown)
                activity.resume()
        except StopAsyncIteration:
            await finish(activity, None, None)
        except BaseException as error:
            await finish(activity, None, error)
            raise

    return wrapper


def _start_unhooked(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """The wrapper closes `inner`. If the event loop knew of both, it would close both at once at shutdown."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
