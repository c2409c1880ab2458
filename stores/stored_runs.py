"""Reading a run from a store, finished or not, without its models."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from langgraph.graph import START, StateGraph

from ..core.budget import no_usage, plus
from ..core.errors import StoreError, UsageError
from ..core.formats import FORMAT, check_format
from ..nodes.lats.state import LatsResult, LatsState
from ..nodes.preact.state import PreactResult, PreactState
from ..runtime.langgraph_private import is_interrupted, pending_input, runs_next
from ..runtime.receipts import receipts_in
from .base import Store

COMMAND = "forelook_command"
"""The key in a checkpoint's metadata of the command-line options that the run was started with, as JSON."""

_SCHEMAS: dict[str, tuple[Any, Any]] = {"lats": (LatsState, LatsResult), "preact": (PreactState, PreactResult)}


@dataclass(frozen=True)
class StoredRun:
    thread: str
    output: dict[str, Any]
    """As the graph would return it now. `stop_reason` is None until the run has ended."""
    settings: dict[str, Any]
    updated: str
    paused: bool
    """Whether it is waiting for a person."""
    command: dict[str, Any] | None

    @property
    def graph(self) -> str:
        name: str = self.output["forelook"]["graph"]
        return name

    @property
    def status(self) -> str:
        return self.output["stop_reason"] or ("paused" if self.paused else "unfinished")


@cache
def _reader(graph: str) -> Any:
    """A graph with a run's channels and none of its nodes: LangGraph rebuilds the state from the stored writes."""
    return StateGraph(_SCHEMAS[graph][0]).add_node("read", lambda state: None).add_edge(START, "read").compile()


def find_run(store: Store, thread: str) -> StoredRun | None:
    """None if the thread is unknown or belongs to some other graph."""
    saved = store.get_tuple({"configurable": {"thread_id": thread}})
    if saved is None:
        return None
    channels = saved.checkpoint["channel_values"]
    command = json.loads(str(saved.metadata.get(COMMAND, "null")))
    check_format(channels.get("forelook") or command, f"Thread {thread!r}")
    if starting := runs_next(saved, START) or runs_next(saved, "start"):
        task = pending_input(saved).get("task", "") if command else ""
        header = command and {"format": FORMAT, "graph": command["graph"], "task": task}
    else:
        header = channels.get("forelook")
    if not header:
        return None
    state = {} if starting else _reader(header["graph"]).copy({"checkpointer": store}).get_state(saved.config).values
    fields = _SCHEMAS[header["graph"]][1].__annotations__
    output: dict[str, Any] = {"answer": None, "score": None, "stop_reason": None}
    output |= {"usage": no_usage({}), "forelook": header}
    output |= {name: [] for name in ("warnings", "lessons", "tree", "beam", "steps") if name in fields}
    output |= {name: value for name, value in state.items() if name in fields and name != "messages"}
    if runs_next(saved, "finish"):
        output["stop_reason"] = None
    for receipt in receipts_in(saved):
        if "bill" in receipt:
            output["usage"] = plus(output["usage"], receipt["bill"], state["settings"]["prices"])
    return StoredRun(thread, output, state.get("settings", {}), saved.checkpoint["ts"], is_interrupted(saved), command)


def load_run(store: Store, thread: str) -> StoredRun:
    if run := find_run(store, thread):
        return run
    raise UsageError(f"There is no run on thread {thread!r} in {store.place}. `forelook runs` lists those there are.")


def summaries(store: Store) -> list[dict[str, Any]]:
    """A row for each run. One that cannot be read is listed with the reason, and hides no other."""
    rows = []
    for thread in store.threads():
        try:
            run = find_run(store, thread)
        except StoreError as error:
            rows.append(
                {"thread": thread, "graph": "?", "status": "unreadable", "calls": 0, "updated": "", "task": str(error)}
            )
            continue
        if run:
            calls, task = run.output["usage"]["calls"], run.output["forelook"]["task"]
            rows.append(
                {
                    "thread": thread,
                    "graph": run.graph,
                    "status": run.status,
                    "calls": calls,
                    "updated": run.updated,
                    "task": task,
                }
            )
    return rows
