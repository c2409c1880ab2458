"""One execution of a node: its jobs are budgeted, run side by side and kept."""

import itertools
import time
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config, patch_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.errors import GraphBubbleUp, GraphDrained
from langgraph.runtime import get_runtime

from ..core.budget import Meter, no_usage, price_of
from ..core.formats import check_format
from ..models.clients import is_local
from ..runtime import waiting as flow
from ..runtime.jobs import Job, Plan, relayed
from ..runtime.waiting import Flow, Parallel
from .receipts import Receipt, Receipts
from .state import Clock, Update

INVOCATION = "__forelook_invocation"
"""The key in `configurable` of when this invocation `began` and the settings it `overrides`."""

_CLOCK_SECONDS = 0.1
"""How stale the stored clock may get. Only a resumed run misses that time."""


class Run:
    """What a node may use besides the state."""

    def __init__(self, graph: str, state: Mapping[str, Any], config: RunnableConfig) -> None:
        invocation = config["configurable"][INVOCATION]
        self.overrides: dict[str, Any] = invocation["overrides"]
        self.reserved = 0
        """Calls that the node is keeping for later, which its re-asks must not use."""
        self._graph, self._began = graph, invocation["began"]
        self._runtime = get_runtime()
        self._receipts = Receipts(config)
        self._warned, self._warnings = state.get("warnings", ()), set[str]()
        self._state = state
        self._settings = state.get("settings", {})
        clock = state.get("clock")
        # Only a checkpoint that an earlier invocation left behind can have receipts.
        self._resumed = not clock or clock["invocation"] != self._began
        since = 0.0 if not clock or self._resumed else max(0.0, time.time() - clock["at"])
        self.meter = Meter(self._settings, state.get("usage") or no_usage({}), clock["seconds"] + since if clock else 0)
        self.affordable_at_start = self.meter.affordable()
        """What a plan may go by. The meter also counts receipts, so it reads differently when a node is run again."""

    def emit(self, event: str, /, **data: Any) -> None:
        self._runtime.stream_writer({"name": f"{self._graph}.{event}", "ts": time.time(), "data": data})

    def warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warnings.add(warning)

    def carry_out(self, plan: Plan[Update] | Update) -> Flow[Update]:
        update = plan if isinstance(plan, dict) else (yield from self._follow(plan))
        update = {"usage": self.meter.usage, **update}
        if self._resumed or time.time() - self._state["clock"]["at"] > _CLOCK_SECONDS:
            update["clock"] = Clock(seconds=self.meter.seconds, at=time.time(), invocation=self._began)
        if self._warnings:
            update["warnings"] = sorted(self._warnings)
        return {name: value for name, value in update.items() if not self._changes_nothing(name, value)}

    def _changes_nothing(self, name: str, value: Any) -> bool:
        """Each write is stored, so leave out the common ones that set a value to what it already is."""
        return (name == "usage" or value is None or value in ([], {})) and self._state.get(name, ...) == value

    def _follow(self, plan: Plan[Update]) -> Flow[Update]:
        if self._resumed:
            yield from self._receipts.load()
            for receipt in self._receipts.found.values():
                self._count(receipt)
                self.meter.catch_up(receipt["seconds"])
        turns = itertools.count()
        return (yield from relayed(plan, lambda batch: self._batch(next(turns), batch)))

    def _batch(self, turn: int, batch: list[Job]) -> Flow[list[Any]]:
        jobs = {f"{turn}/{job.key}": job for job in batch}
        results = {key: self._receipts.found[key]["result"] for key in jobs if key in self._receipts.found}
        # Calls are granted here, in order and before any starts, so parallel calls cannot overrun the limit.
        calls = self.meter.calls_left() - self.reserved
        granted = {}
        for key, job in jobs.items():
            if key not in results and (calls >= 1 or not job.paid):
                granted[key] = self._do(key, job)
                calls -= job.paid
        done = yield Parallel(list(granted.values()), self._settings.get("concurrency", 1))
        results.update(zip(granted, done, strict=True))
        return [results.get(key) for key in jobs]

    def _do(self, key: str, job: Job) -> Flow[Any]:
        if (control := self._runtime.control) and control.drain_requested:
            raise GraphDrained(control.drain_reason or "shutdown")
        if job.paid and not self.meter.affordable():
            return None
        starts = 0
        if job.once:
            while f"{key}#paused{starts}" in self._receipts.found:
                starts += 1
            if f"{key}#started{starts}" in self._receipts.found:
                return None
            yield from self._receipts.keep(Receipt(key=f"{key}#started{starts}", seconds=self.meter.seconds))
        try:
            result = yield from job.work(self.meter.seconds_left())
        except GraphBubbleUp:
            # A tool that calls `interrupt` expects to be run again from its start.
            yield from self._receipts.keep(Receipt(key=f"{key}#paused{starts}", seconds=self.meter.seconds))
            raise
        if job.paid and result is None:
            return None
        receipt = Receipt(key=key, result=result, seconds=self.meter.seconds)
        if job.paid and "bill" in result:
            receipt["bill"] = result.pop("bill")
        self._count(receipt)
        yield from self._receipts.keep(receipt)
        if "bill" in receipt:
            self.emit("call", kind=key.rpartition("/")[2], **receipt["bill"], usage=self.meter.usage)
        return result

    def _count(self, receipt: Receipt) -> None:
        if bill := receipt.get("bill"):
            self.meter.charge(bill)
            prices = self._settings["prices"]
            if prices and not price_of(bill["model"], prices) and not is_local(bill["model"]):
                self.warn(f"There is no price for {bill['model']}, so its calls are missing from the cost.")
            if bill["estimated"]:
                self.warn(f"{bill['model']} reported no token usage, so its tokens and cost are estimated.")


Step = Callable[[Any, Run], Plan[Update] | Update]


class GraphNode(Runnable[Any, Update]):
    """A step, written once, as a node for both `invoke` and `ainvoke`."""

    def __init__(self, graph: str, name: str, step: Step) -> None:
        self.name, self._graph, self._step = name, graph, step

    def _flow(self, state: Mapping[str, Any], config: RunnableConfig | None) -> Flow[Update]:
        assert config is not None
        check_format(state.get("forelook"))
        # A new task must not inherit the spending or the limits of the one before it on this thread.
        run = Run(self._graph, {} if self.name == "start" else state, config)
        if self._graph == "preact":
            return (yield from run.carry_out(self._step(state, run)))
        # LangGraph tells apart the graphs that one node runs by the order in which they start. A search starts its
        # jobs in parallel and skips those with receipts, so one candidate's judge would resume another's run.
        detached = var_child_runnable_config.set(
            patch_config(ensure_config(), configurable={CONFIG_KEY_CHECKPOINTER: None})
        )
        try:
            return (yield from run.carry_out(self._step(state, run)))
        finally:
            var_child_runnable_config.reset(detached)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        return flow.run(self._flow(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        return await flow.arun(self._flow(input, config))
