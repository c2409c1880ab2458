"""Counting and capping the model calls that an app's own agent or chain makes, through LangChain's callbacks."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult

from ..runtime.jobs import Allowance
from .reply import reply_from


class CallRefused(BaseException):
    """The budget does not allow a call. It is no `Exception`, so that the app's retries and fallbacks let it pass."""


class InnerCalls(BaseCallbackHandler):
    raise_error = True

    def __init__(self, allowance: Allowance) -> None:
        self.answered = 0
        self.refused = False
        self._allowance = allowance
        self._open: dict[UUID, tuple[str, Sequence[BaseMessage]]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **about: Any
    ) -> None:
        if not self._allowance.take_call():
            self.refused = True
            raise CallRefused
        name = (about.get("metadata") or {}).get("ls_model_name") or (serialized or {}).get("name") or "a model"
        self._open[run_id] = str(name), messages[0]

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **about: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **about)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        if call := self._open.pop(run_id, None):
            first = next((generation for each in response.generations for generation in each), None)
            message = getattr(first, "message", None) or AIMessage(first.text if first else "")
            self.answered += 1
            usage = (response.llm_output or {}).get("token_usage")
            self._allowance.settle_call(reply_from(message, *call, usage)["bill"])

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **about: Any) -> None:
        if self._open.pop(run_id, None):
            self._allowance.settle_call(None)
