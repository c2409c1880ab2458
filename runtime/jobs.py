"""Work that must not be done twice.

A plan is a generator that yields batches of jobs and is sent their results. Whoever carries it out keeps a receipt for
each job, so a plan that is run again after a crash is handed the old results. A plan must therefore do nothing but
compute between its yields.
"""

import math
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langgraph.errors import GraphBubbleUp

from ..core.errors import ForelookError, UsageError, describe
from .waiting import Flow, Parallel, calling

T = TypeVar("T")
Y = TypeVar("Y")


@dataclass(frozen=True)
class Job:
    key: str
    """What the job is and where it stands in its plan. Receipts are found by it, so it is part of the stored format."""
    work: Callable[[float], Flow[Any]]
    """Given the seconds left in the budget, produces JSON data."""
    paid: bool = False
    """A model call. Its result has a `bill`, and is None when the budget does not allow it."""
    once: bool = False
    """It has side effects. Its result is None when it was started earlier and left no receipt."""


Plan = Generator[list[Job], list[Any], T]


def do(job: Job) -> Plan[Any]:
    (result,) = yield [job]
    return result


def together(plans: Iterable[tuple[object, Plan[T]]]) -> Plan[list[T]]:
    """Advance labelled plans side by side, one batch at a time.

    Which job gets the last call of a budget then depends on the plans' order and never on which reply came first.
    """
    labelled = list(plans)
    results: list[Any] = [None] * len(labelled)
    inbox: dict[int, Any] = dict.fromkeys(range(len(labelled)))
    turn = 0
    while inbox:
        batches: dict[int, list[Job]] = {}
        for index, received in inbox.items():
            label, plan = labelled[index]
            try:
                batches[index] = [replace(job, key=f"{label}.{turn}/{job.key}") for job in plan.send(received)]
            except StopIteration as end:
                results[index] = end.value
        jobs = [job for batch in batches.values() for job in batch]
        done = iter((yield jobs) if jobs else ())
        inbox = {index: [next(done) for _ in batch] for index, batch in batches.items()}
        turn += 1
    return results


def relayed(plan: Plan[T], relay: Callable[[list[Job]], Generator[Y, Any, list[Any]]]) -> Generator[Y, Any, T]:
    """Put each of a plan's batches through `relay`, which passes the jobs on or carries them out."""
    results: Any = None
    while True:
        try:
            jobs = plan.send(results)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        results = yield from relay(jobs)


def use(role: str, function: Callable[..., Any], *args: Any, read: Callable[[Any], T], once: bool = False) -> Plan[T]:
    """Call one of the app's functions. `read` checks its result and makes it JSON data, or raises TypeError."""
    name = getattr(function, "__qualname__", type(function).__name__)
    advice = "Fix it and resume the run: nothing paid for is lost."

    def work(_: float) -> Flow[T]:
        try:
            value = yield calling(function, *args)
        except (GraphBubbleUp, ForelookError):
            raise
        except Exception as error:
            raise UsageError(f"The {role} {name} raised {describe(error)}. {advice}") from error
        try:
            return read(value)
        except TypeError as expected:
            got = describe(TypeError(repr(value)[:80])).removeprefix("TypeError: ")
            raise UsageError(f"The {role} {name} returned {got}, but must return {expected}. {advice}") from None

    result: T = yield from do(Job(role, work, once=once))
    return result


def truth(value: Any) -> bool:
    """A `read` for tests. None and a regular expression's match count, as Python's own tests return them."""
    if value is None or type(value).__name__ in ("bool", "bool_", "Match") or (type(value) is int and value in (0, 1)):
        return bool(value)
    raise TypeError("True or False")


def unmetered(plan: Plan[T]) -> Flow[T]:
    """Carry out a plan outside any run: no budget and no receipts."""

    def batch(jobs: list[Job]) -> Flow[list[Any]]:
        results: list[Any] = yield Parallel([job.work(math.inf) for job in jobs], 8)
        return results

    return relayed(plan, batch)
