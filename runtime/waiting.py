"""Code that waits, written once: a flow is a generator that yields what it waits for.

`run` drives a flow with threads, and `arun` with the event loop.
"""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Generator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from .threads import in_thread

T = TypeVar("T")


class Wait(Protocol):
    def run(self) -> Any: ...

    async def arun(self) -> Any: ...


Flow = Generator[Wait, Any, T]


def run(flow: Flow[T]) -> T:
    resume: Callable[[Any], Wait] = flow.send
    value: Any = None
    while True:
        try:
            waiting = resume(value)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume, value = flow.send, waiting.run()
        except BaseException as error:
            resume, value = flow.throw, error


async def arun(flow: Flow[T]) -> T:
    resume: Callable[[Any], Wait] = flow.send
    value: Any = None
    while True:
        try:
            waiting = resume(value)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        try:
            resume, value = flow.send, await waiting.arun()
        except BaseException as error:
            resume, value = flow.throw, error


class Overdue(TimeoutError):
    """A call outlasted its timeout. A thread cannot be stopped, so a sync function may still be running."""


@dataclass(frozen=True)
class Call:
    """A call that has a sync form, an async form or both. Either driver can make either."""

    sync: Callable[[], Any] | None
    asynchronous: Callable[[], Awaitable[Any]] | None = None
    timeout: float | None = None

    def run(self) -> Any:
        if self.sync is None:
            result = in_thread(lambda: asyncio.run(self.arun()))
        elif self.timeout is None:
            value = self.sync()
            return Call(None, lambda: value).run() if inspect.isawaitable(value) else value
        else:
            result = in_thread(Call(self.sync).run)
        if not wait([result], self.timeout).done:
            raise Overdue(f"no result after {self.timeout:g} s")
        return result.result()

    async def arun(self) -> Any:
        try:
            async with asyncio.timeout(self.timeout) as limit:
                if self.sync is not None and self.asynchronous is None:
                    value = await asyncio.wrap_future(in_thread(self.sync))
                    return await value if inspect.isawaitable(value) else value
                assert self.asynchronous is not None
                return await self.asynchronous()
        except TimeoutError:
            if limit.expired():
                raise Overdue(f"no result after {self.timeout:g} s") from None
            raise


def calling(function: Callable[..., Any], *args: Any) -> Call:
    """A call to an app's function, which may be sync or async."""
    bound = partial(function, *args)
    return Call(None, bound) if inspect.iscoroutinefunction(function) else Call(bound)


def pause(seconds: float) -> Call:
    return Call(partial(time.sleep, seconds), partial(asyncio.sleep, seconds))


class Parallel:
    """Flows that share some slots. After a failure none starts, and those under way finish before it is raised."""

    def __init__(self, flows: Sequence[Flow[Any]], slots: int) -> None:
        self._slots = min(slots, len(flows))
        self._queue = list(enumerate(flows))[::-1]
        self._results: list[Any] = [None] * len(flows)
        self._errors: dict[int, BaseException] = {}

    def _take(self) -> tuple[int, Flow[Any]] | None:
        try:
            return None if self._errors else self._queue.pop()
        except IndexError:
            return None

    def _work(self) -> None:
        while taken := self._take():
            try:
                self._results[taken[0]] = run(taken[1])
            except BaseException as error:
                self._errors[taken[0]] = error

    async def _awork(self) -> None:
        while taken := self._take():
            try:
                self._results[taken[0]] = await arun(taken[1])
            except Exception as error:
                self._errors[taken[0]] = error

    def _outcome(self) -> list[Any]:
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._results

    def run(self) -> list[Any]:
        try:
            if self._slots == 1:
                self._work()
            else:
                wait([in_thread(self._work) for _ in range(self._slots)])
        finally:
            self._queue.clear()
        return self._outcome()

    async def arun(self) -> list[Any]:
        if self._slots == 1:
            await self._awork()
        else:
            await asyncio.gather(*(self._awork() for _ in range(self._slots)))
        return self._outcome()
