"""One execution of a node: its jobs are budgeted, run side by side and saved."""

import time
import uuid
from asyncio import InvalidStateError
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from langgraph.runtime import get_runtime
from typing_extensions import TypedDict

from ..core.budget import Bill, Meter, is_local, no_usage, price_of
from . import waiting
from .jobs import Allowance, BudgetSpent, Job, with_batches
from .receipts import Receipt, Receipts
from .waiting import Parallel, Work

Update = dict[str, Any]
Gate = Callable[[Job, Allowance], Work[Any]]
"""Stands between a run and each of its model calls, which it makes or refuses. An evaluation's total budget is one."""

CALLER = "__forelook_caller"
"""The key in `configurable` of the `Caller`."""

COMMANDS = "__commands__"
"""The key in a node's update of the `Command`s that the app's tools returned."""

_USUAL_CONCURRENCY = 16
_CLOCK_SECONDS = 0.1
"""How stale the stored clock may get. Only a resumed run misses that time."""


@dataclass(frozen=True)
class Caller:
    """What one invocation of a graph tells each of its nodes."""

    graph: str
    began: float
    overrides: dict[str, Any]
    """The settings that were given in `context`."""
    gate: Gate | None


class Clock(TypedDict):
    seconds: float
    """Running time so far. Time spent paused or dead does not count."""
    at: float
    invocation: float


class Run:
    """What a node may use besides the state: events, warnings and the budget."""

    def __init__(self, state: Mapping[str, Any], config: RunnableConfig) -> None:
        self._caller: Caller = config["configurable"][CALLER]
        self.overrides = self._caller.overrides
        self.calls_to_keep = 0
        """Calls that the node is saving for later, which its jobs must not use."""
        self.runtime = get_runtime()
        assert self.runtime.execution_info is not None
        self._receipts = Receipts(config, self.runtime.execution_info)
        self._state, self._settings = state, state.get("settings", {})
        self._warnings: set[str] = set()
        clock = state.get("clock")
        # Only a checkpoint that an earlier invocation left behind can have receipts.
        self._resumed = not clock or clock["invocation"] != self._caller.began
        since = 0.0 if not clock or self._resumed else max(0.0, time.time() - clock["at"])
        self.meter = Meter(self._settings, state.get("usage") or no_usage({}), clock["seconds"] + since if clock else 0)
        self.calls_at_start = self.meter.affordable()
        """How many calls the budget allowed when this node started. It reads the same when the node is run again."""

    def emit(self, event: str, /, **data: Any) -> None:
        self.runtime.stream_writer({"name": f"{self._caller.graph}.{event}", "ts": time.time(), "data": data})

    def warn(self, warning: str) -> None:
        if warning not in self._state.get("warnings", ()):
            self._warnings.add(warning)

    def pause(self) -> None:
        """Stop before this node, as `interrupt_before` would, unless the run has just been resumed at it."""
        if not self._resumed:
            raise GraphInterrupt

    def spending(self) -> Update:
        """The run's `usage` and `clock` as they stand."""
        clock = Clock(seconds=self.meter.seconds, at=time.time(), invocation=self._caller.began)
        return {"usage": self.meter.usage, "clock": clock}

    async def complete(self, node: Work[Update]) -> Update:
        """Run a node to its end, and add to its update what it spent and warned of."""
        try:
            if self._resumed:
                await self._load_receipts()
            update = await with_batches(node, self._perform_batch)
        finally:
            node.close()
        stale = self._resumed or time.time() - self._state["clock"]["at"] > _CLOCK_SECONDS
        update = {**(self.spending() if stale else {"usage": self.meter.usage}), **update}
        if self._warnings:
            update["warnings"] = sorted(self._warnings)
        return {name: value for name, value in update.items() if not self._changes_nothing(name, value)}

    def _changes_nothing(self, name: str, value: Any) -> bool:
        """Each write is stored, so leave out the common ones that set a value to what it already is."""
        return (name == "usage" or value is None or (isinstance(value, list | dict) and not value)) and self._state.get(
            name, ...
        ) == value

    async def _load_receipts(self) -> None:
        await self._receipts.load()
        for receipt in self._receipts.found.values():
            self.meter.catch_up(receipt["seconds"])
            if "bill" in receipt:
                self._charge(receipt["bill"])

    async def _perform_batch(self, number: int, batch: list[Job]) -> list[Any]:
        jobs = {f"{number}/{job.key}": job for job in batch}
        results = {key: self._receipts.found[key]["result"] for key in jobs if key in self._receipts.found}
        # Calls are granted here, in order and before any starts, so parallel calls cannot overrun the limit.
        granted = {
            key: partial(self._perform, key, job)
            for key, job in jobs.items()
            if key not in results and (not job.paid or self.meter.reserve(self.calls_to_keep))
        }
        done = await Parallel(list(granted.values()), self._settings.get("concurrency", _USUAL_CONCURRENCY))
        results.update(zip(granted, done, strict=True))
        return [results.get(key) for key in jobs]

    async def _perform(self, key: str, job: Job) -> Any:
        if (control := self.runtime.control) and control.drain_requested:
            raise GraphDrained(control.drain_reason or "shutdown")
        starts = 0
        if job.once:
            while f"{key}#paused{starts}" in self._receipts.found:
                starts += 1
            if f"{key}#started{starts}" in self._receipts.found:
                return None
            await self._keep(Receipt(key=f"{key}#started{starts}"))
        allowance = _JobAllowance(self, key)
        try:
            result = await self._work(job, allowance)
        except BudgetSpent:
            self.meter.release(job.paid)
            return None
        except GraphBubbleUp:
            # A tool that calls `interrupt` expects to be run again from its start.
            await self._keep(Receipt(key=f"{key}#paused{starts}"))
            raise
        finally:
            for unsaved in allowance.unsaved:
                await self._keep(unsaved)
        receipt = Receipt(key=key, result=result)
        if job.paid and "bill" in result:
            receipt["bill"] = result.pop("bill")
            self._charge(receipt["bill"])
        self.meter.release(job.paid)
        await self._keep(receipt)
        return result

    def _work(self, job: Job, allowance: Allowance) -> Work[Any]:
        if job.paid and not self.meter.affordable():
            raise BudgetSpent
        return self._caller.gate(job, allowance) if job.paid and self._caller.gate else job.work(allowance)

    async def _keep(self, receipt: Receipt) -> None:
        await self._receipts.keep({**receipt, "seconds": self.meter.seconds})
        if "bill" in receipt:
            kind = receipt["key"].rpartition("/")[2].partition("#")[0]
            self.emit("call", kind=kind, **receipt["bill"], usage=self.meter.usage)

    def _charge(self, bill: Bill) -> None:
        self.meter.charge(bill)
        prices = self._settings["prices"]
        if prices and not price_of(bill["model"], prices) and not is_local(bill["model"]):
            self.warn(f"There is no price for {bill['model']}, so its calls are missing from the cost.")
        if bill["estimated"]:
            self.warn(f"{bill['model']} reported no token usage, so its tokens and cost are estimated.")


class _JobAllowance(Allowance):
    def __init__(self, run: Run, key: str) -> None:
        self._run, self._key = run, key
        self.unsaved: list[Receipt] = []

    def seconds_left(self) -> float:
        return self._run.meter.seconds_left()

    def take_call(self) -> bool:
        return self._run.meter.affordable() > 0 and self._run.meter.reserve(self._run.calls_to_keep)

    def settle_call(self, bill: Bill | None) -> None:
        if bill:
            self._run._charge(bill)
        self._run.meter.release(1)
        if bill:
            receipt = Receipt(key=f"{self._key}#call-{uuid.uuid4().hex}", bill=bill)
            try:
                waiting.run(self._run._keep(receipt))
            except (NotImplementedError, InvalidStateError):  # An async saver cannot be called from here.
                self.unsaved.append(receipt)
