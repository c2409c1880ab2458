"""Receipts: each job's result, stored the moment it arrives.

LangGraph saves a node's work only when the node returns, and saves parallel `Send`s in the background, so a kill can
lose calls that were already paid for. A node here instead hands each result to the run's own checkpointer, as a
pending write of the checkpoint that the node started from, and waits for that write before it frees the call's slot.
LangGraph ignores writes that belong to no task, and a fork starts from a new checkpoint that has none.
"""

import uuid
from collections.abc import Iterable
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from typing_extensions import TypedDict

from ..core.budget import Bill
from ..runtime.waiting import Call, Flow

_CHANNEL = "forelook:receipt"
_NAMESPACE = uuid.UUID("5f0b7f0e-3c0b-4d0c-9a57-6f72656c6f6b")


class Receipt(TypedDict, total=False):
    key: str
    result: Any
    bill: Bill
    seconds: float


def receipts_in(saved: CheckpointTuple | None) -> Iterable[Receipt]:
    return (value for _, channel, value in (saved and saved.pending_writes) or () if channel == _CHANNEL)


def marks_a_side_effect(writes: Iterable[tuple[str, Any]]) -> bool:
    """Whether these writes say that a tool which must not be repeated is about to run."""
    return any(channel == _CHANNEL and "#started" in value["key"] for channel, value in writes)


class Receipts:
    """The receipts of one execution of one node. With no checkpointer nothing is kept."""

    def __init__(self, config: RunnableConfig) -> None:
        options = config["configurable"]
        saver = options.get(CONFIG_KEY_CHECKPOINTER)
        self._saver = saver if isinstance(saver, BaseCheckpointSaver) else None
        self.found: dict[str, Receipt] = {}
        if self._saver:
            namespace = options["checkpoint_ns"].rpartition("|")[0]
            self._checkpoint: RunnableConfig = {
                "configurable": {
                    "thread_id": options["thread_id"],
                    "checkpoint_ns": namespace,
                    "checkpoint_id": options["checkpoint_map"][namespace],
                }
            }

    def load(self) -> Flow[None]:
        if saver := self._saver:
            saved = yield Call(partial(saver.get_tuple, self._checkpoint), partial(saver.aget_tuple, self._checkpoint))
            self.found = {receipt["key"]: receipt for receipt in receipts_in(saved)}

    def keep(self, receipt: Receipt) -> Flow[None]:
        if saver := self._saver:
            write = self._checkpoint, [(_CHANNEL, receipt)], str(uuid.uuid5(_NAMESPACE, receipt["key"]))
            yield Call(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))
