"""What an invocation means on a thread that may already hold a run: a new task, a resume, a fork or more budget."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command

from ..core.errors import UsageError
from ..core.formats import check_format
from ..core.settings import ADJUSTABLE, Schema
from ..nodes.lats.search import Search
from ..nodes.lifecycle import check_prices
from ..nodes.preact.agent import Agent
from ..runtime.waiting import Call, Flow

OVERRIDES = "forelook_overrides"
"""The key in a checkpoint's metadata of the settings from `context`. A crash may come before `start` stores them."""


@dataclass(frozen=True)
class Wiring:
    name: str
    schema: Schema
    parts: Search | Agent
    continues_after: str
    """The node before the one that decides whether to stop. An ended run is continued as if it had just run."""


@runtime_checkable
class Locking(Protocol):
    def hold(self, thread: str, part: str = "") -> Callable[[], None]:
        """Lock a thread, or a subgraph's part of it, and return the function that releases it."""


@dataclass
class Invocation:
    graph: CompiledStateGraph[Any, Any, Any, Any]
    wiring: Wiring
    input: Any
    overrides: dict[str, Any]
    address: dict[str, Any]
    """The config's `configurable`."""
    metadata: dict[str, Any]
    """The caller's, which every checkpoint must carry: the command finds a run's options in the latest one."""
    at_latest: bool = False
    """Whether to go on from the thread's latest checkpoint, whichever one the config names."""

    def _config(self, *, latest: bool) -> RunnableConfig:
        address = without_checkpoint(self.address) if latest else self.address
        return {"configurable": {**address, "thread_id": str(address["thread_id"])}, "metadata": self.metadata}

    def _read(self, saver: BaseCheckpointSaver[Any], *, latest: bool) -> Flow[CheckpointTuple | None]:
        config = self._config(latest=latest)
        saved: CheckpointTuple | None = yield Call(partial(saver.get_tuple, config), partial(saver.aget_tuple, config))
        return saved

    def _write(self, values: dict[str, Any] | None, as_node: str) -> Flow[None]:
        update = self._config(latest=self.at_latest), values, as_node
        yield Call(partial(self.graph.update_state, *update), partial(self.graph.aupdate_state, *update))
        self.at_latest = True

    def settle(self, saver: BaseCheckpointSaver[Any]) -> Flow[None]:
        thread, latest = str(self.address["thread_id"]), (yield from self._read(saver, latest=True))
        header = latest.checkpoint["channel_values"].get("forelook") if latest else None
        check_format(header, f"Thread {thread!r}")
        if header and header["graph"] != self.wiring.name:
            raise UsageError(f"Thread {thread!r} holds a {header['graph']} run. Use another thread, or that graph.")
        if latest and self._is_retry(latest):
            self.input, self.at_latest = None, True
        if isinstance(self.input, dict):
            return
        # LangGraph forks from a checkpoint that is named, even the latest, and a fork has no receipts.
        self.at_latest |= not latest or self.address.get("checkpoint_id") in (None, latest.checkpoint["id"])
        saved = latest if self.at_latest else (yield from self._read(saver, latest=False))
        if saved is None:
            raise UsageError(f"There is no run on thread {thread!r} to resume. Check the thread and the store.")
        if not self.at_latest and self.input is not None and self.input.resume is not None:
            # That pause was answered before, and LangGraph would take the old answer. A copy of it has none.
            yield from self._write(None, "__copy__")
        if saved.metadata.get("source") == "input" or "branch:to:start" in saved.checkpoint["channel_values"]:
            self.overrides = {**json.loads(str(saved.metadata.get(OVERRIDES, "{}"))), **self.overrides}
        elif self.overrides:
            yield from self._adjust()

    def _is_retry(self, latest: CheckpointTuple) -> bool:
        """Whether a server is repeating the request of a run that had begun, as it does when a worker dies.

        Taken at its word, that request would fork again and pay twice, or spend one approval on a second action.
        """
        run = self.address.get("run_id") if "langgraph_auth_user" in self.address else None
        return bool(run) and str(latest.metadata.get("run_id")) == str(run)

    def _adjust(self) -> Flow[None]:
        """Give a run new limits, and reopen it if a limit had ended it."""
        config = self._config(latest=self.at_latest)
        state = yield Call(partial(self.graph.get_state, config), partial(self.graph.aget_state, config))
        old, ended = state.values["settings"], state.values["stop_reason"]
        changes = {name: value for name, value in self.overrides.items() if old.get(name, value) != value}
        if fixed := changes.keys() - set(ADJUSTABLE):
            raise UsageError(f"{min(fixed)} cannot change once a run has started. Start a new run for that.")
        update, self.overrides = {"settings": {**old, **changes}}, {}
        check_prices(update["settings"], self.wiring.parts.models)
        if changes and not ended:
            command = self.input or Command()
            self.input = replace(command, update={**(command.update or {}), **update})
        elif changes and ended not in ("solved", "finished", "stuck"):
            self.input = None
            yield from self._write({**update, "stop_reason": None}, self.wiring.continues_after)


def without_checkpoint(address: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in address.items() if key not in ("checkpoint_id", "checkpoint_map")}


def hold(saver: Locking, thread: str, part: str, held: list[Callable[[], None]]) -> Flow[None]:
    """Take a lock without blocking the event loop, and without leaving it held if the wait is cancelled."""
    abandoned = False

    def take() -> None:
        release = saver.hold(thread, part)
        (release if abandoned else partial(held.append, release))()

    try:
        yield Call(take)
    except BaseException:
        abandoned = True
        raise
