"""What happens around each invocation of a compiled graph.

Every way of running a graph ends in `stream` or `astream`, so overriding these two covers `invoke`, `batch`,
`astream_events`, pipes, subgraphs and servers. This is the only module that uses LangGraph's private names.
"""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONFIG_KEY_TASK_ID
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

from ..core.errors import UsageError
from ..core.settings import overrides
from ..nodes.lifecycle import task_of
from ..nodes.run import INVOCATION
from ..runtime import waiting as flow
from ..runtime.waiting import Call, Flow
from .threads import OVERRIDES, Invocation, Locking, Wiring, hold, without_checkpoint

# Depth, steps and budget end a run. LangChain's `batch` and pipes would otherwise end it after 25 nodes.
_NO_RECURSION_LIMIT = 10**9


class Graph(CompiledStateGraph[Any, Any, Any, Any]):
    @property
    def _wiring(self) -> Wiring:
        # LangGraph copies a graph by calling its constructor, which keeps the builder but no attribute of ours.
        wiring: Wiring = vars(self.builder)["forelook"]
        return wiring

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        held: list[Callable[[], None]] = []
        try:
            input, config = flow.run(self._prepare(input, config, options, held))
            yield from super().stream(input, config, **options)
        finally:
            for release in held:
                release()

    async def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        held: list[Callable[[], None]] = []
        try:
            input, config = await flow.arun(self._prepare(input, config, options, held))
            async with aclosing(super().astream(input, config, **options)) as chunks:  # type: ignore[type-var]
                async for chunk in chunks:
                    yield chunk
        finally:
            for release in held:
                await Call(release).arun()

    def _defaults(self, config: RunnableConfig, **options: Any) -> Any:
        # A receipt is found through its checkpoint, so that checkpoint must be stored before any call starts.
        # Passed as an option, "sync" would be inherited by graphs that tools run, and break those with no saver.
        *others, durability = super()._defaults(config, **options)
        if durability != "exit":
            durability = "sync" if self._resolve_checkpointer(config) else "async"
        return *others, durability

    def _prepare(
        self, input: Any, given: RunnableConfig | None, options: dict[str, Any], held: list[Callable[[], None]]
    ) -> Flow[tuple[Any, RunnableConfig]]:
        """Everything that can be refused is refused here, before a checkpoint is written."""
        given = given or {}
        config = ensure_config(self.config, given)
        address, saver = config["configurable"], self._resolve_checkpointer(config)
        nested, resuming = CONFIG_KEY_TASK_ID in address, input is None or isinstance(input, Command)
        # A parent graph's context is its own, so only one that is passed to this graph counts.
        chosen = overrides(self._wiring.schema, options.get("context"))
        if not resuming:
            input = self._new_task(input, chosen, saver is not None)
        call = Invocation(self, self._wiring, input, chosen, address, given.get("metadata", {}))
        if isinstance(saver, BaseCheckpointSaver):
            if address.get("thread_id") is None:
                raise UsageError('A graph with a checkpointer needs config={"configurable": {"thread_id": "..."}}.')
            if isinstance(saver, Locking):
                yield from hold(saver, str(address["thread_id"]), address["checkpoint_ns"] if nested else "", held)
            if not nested:
                yield from call.settle(saver)
        own = without_checkpoint(given.get("configurable", {})) if call.at_latest else given.get("configurable", {})
        kept = {OVERRIDES: json.dumps(call.overrides)} if call.overrides else {}
        return call.input, {
            **given,
            "recursion_limit": _NO_RECURSION_LIMIT,
            "configurable": {**own, INVOCATION: {"began": time.time(), "overrides": call.overrides}},
            "metadata": {**given.get("metadata", {}), **kept},
        }

    def _new_task(self, input: Any, chosen: dict[str, Any], can_pause: bool) -> dict[str, Any]:
        input = {"task": input} if isinstance(input, str) else input
        if not isinstance(input, Mapping):
            raise UsageError(f'The input is {{"task": "..."}} or {{"messages": [...]}}, not {type(input).__name__}.')
        task, settings = task_of(input), self._wiring.parts.settings(chosen)
        if not can_pause and (settings.get("approve") or settings.get("review")):
            raise UsageError("Pausing for a person needs a checkpointer. Pass checkpointer=open_store(PATH).")
        return {"task": task} if input.get("task") else {"task": "", "messages": input["messages"]}


def compile_graph(builder: StateGraph[Any, Any, Any, Any], checkpointer: Checkpointer, wiring: Wiring) -> Graph:
    if not isinstance(checkpointer, BaseCheckpointSaver | bool | None):
        raise UsageError(
            f"checkpointer takes a LangGraph checkpointer, such as open_store(PATH), not {type(checkpointer).__name__}."
        )
    vars(builder)["forelook"] = wiring
    compiled = builder.compile(checkpointer, name=wiring.name)
    compiled.__class__ = Graph
    assert isinstance(compiled, Graph)
    return compiled
