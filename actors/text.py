"""Asking for an action as JSON in the reply's text, which any model can do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from ..core.errors import ModelError
from ..core.records import ToolSpec
from ..core.step import Step
from ..models import local_tuning, schemas
from ..models.ask import TooLong, ask
from ..models.model import Model
from ..models.replies import StepReply, read_step
from ..models.reply import Reply, estimate_tokens
from ..models.request import Request
from ..prompts import Prompts, paragraphs, quoting
from ..prompts.conversation import Conversation, text_of, with_text
from .history import history

_UNKNOWN_WINDOW = 32_000
_LEAST_ROOM = 100


@dataclass
class Situation:
    """What the model needs to know to choose its next action."""

    task: str
    messages: list[BaseMessage]
    opening: str
    """What the environment showed at the start of the trial."""
    lessons: list[str]
    steps: list[Step]
    settings: Mapping[str, Any]
    room: int | None
    """The tokens that history may take up. The actor lowers it when the model refuses a prompt as too long."""


class TextActor:
    def __init__(self, model: Model, tools: Sequence[ToolSpec], prompts: Prompts) -> None:
        self._model, self._tools, self._prompts = model, tools, prompts

    async def choose(self, situation: Situation) -> StepReply:
        """Raises `BudgetSpent`, or `Unanswered` if no action could be read."""
        while True:
            request, used = self._request(situation)
            try:
                return await ask(self._model, request, self._read, self._prompts)
            except TooLong as problem:
                situation.room = min(used, situation.room or used) // 2
                if situation.room < _LEAST_ROOM:
                    raise ModelError(f"{problem} Shorten the task, or use a model with a larger window.") from None

    def _read(self, reply: Reply) -> StepReply:
        return read_step(reply["text"], self._tools, cut=reply["cut"], tool_calls=reply["tool_calls"])

    def _request(self, situation: Situation) -> tuple[Request, int]:
        """The request, and the tokens that history takes up in it."""
        prompts, settings, steps = self._prompts, situation.settings, situation.steps
        fields = {"thought": schemas.REMARK} if settings["style"] != "act" else {}
        fields["action"] = schemas.action(self._tools)
        if settings["style"] == "preact":
            fields["predictions"] = schemas.PREDICTIONS
        compares = settings["style"] == "preact" and settings["reflect"] == "inline"
        described = "\n".join(prompts(f"field_{name}") for name in ["comparison"] * compares + list(fields))
        keys = [*fields, *["matched", "reflection"] * compares]
        example = local_tuning.worked_example(prompts, self._tools, keys) if self._model._is_small else []
        if steps and is_confronted(settings, steps[-1]):
            fields = {**schemas.comparison(len(steps[-1]["predictions"])), **fields}

        system = prompts("agent", tools=prompts("tools", tools=quoting.tools(self._tools)), fields=described)
        task = quoting.task(prompts, situation.task, situation.opening, situation.lessons)
        others = (text for text in map(text_of, situation.messages) if text != situation.task)
        fixed = sum(map(estimate_tokens, (system, task, *others, *(text for _, text in example))))
        free = max(_LEAST_ROOM, int((self._model._window or _UNKNOWN_WINDOW) * 0.85) - fixed)
        older, recent = history(prompts, settings, steps, min(free, situation.room or free))
        turns = [
            *Conversation(situation.messages).for_worker(prompts, system, paragraphs(task, older), example),
            *recent,
        ]
        if steps and len(steps) + 1 == settings["max_steps"]:
            turns[-1] = with_text(turns[-1], prompts("last_step"))
        used = estimate_tokens(older) + sum(estimate_tokens(text) for _, text in recent)
        return Request("step", turns, schemas.with_definitions(schemas.record(**fields))), used


def is_confronted(settings: Mapping[str, Any], step: Step) -> bool:
    """Whether the next call is shown this step's predictions beside its observation, and asked how they fared."""
    return bool(step["predictions"]) and settings["reflect"] == "inline" and settings["keep_predictions"] != 0
