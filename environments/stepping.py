"""Resetting an environment and taking an action in it, as the graphs do."""

import json
import numbers
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..core.answer_format import AnswerFormat, InvalidAnswer
from ..core.errors import mask
from ..core.limits import OBSERVATION_CHARS
from ..core.records import Action, Outcome, ToolSpec
from ..core.text import clip, storable, to_json
from ..models import schemas
from ..models.model import Model
from ..models.replies import Unreadable, read_json
from ..runtime import waiting
from ..runtime.jobs import call_function
from .arguments import BadAction, checked_action
from .base import Environment

FINISH = ToolSpec.taking("finish", "answer", "Give the final answer and end the task.")


class JobEnvironment(Environment):
    """An environment whose step is made of jobs, so that a run budgets and saves each of them."""

    models: tuple[Model, ...] = ()
    """One entry for each call that a step usually takes."""

    @abstractmethod
    async def perform(self, snapshot: Any, action: Action) -> Outcome | None:
        """None if the action was started before a crash. Raises `BudgetSpent` if the budget does not allow it."""

    def step(self, snapshot: Any, action: Action) -> Outcome:
        outcome = waiting.run(self.perform(snapshot, action))
        assert outcome is not None
        return outcome


def models_of(env: object) -> tuple[Model, ...]:
    return env.models if isinstance(env, JobEnvironment) else ()


class World:
    """An environment as a model meets it: its own tools and `finish`, with every action checked before it is taken."""

    def __init__(self, env: Environment, answer_format: AnswerFormat | None = None) -> None:
        self.env, self.answer_format = env, answer_format

    @cached_property
    def tools(self) -> Sequence[ToolSpec]:
        finish = next((tool for tool in self.env.tools if tool.name == FINISH.name), FINISH)
        if self.answer_format:
            typed = schemas.with_definitions(schemas.record(answer=self.answer_format.schema))
            finish = ToolSpec(finish.name, finish.description, typed)
        return [*(tool for tool in self.env.tools if tool.name != FINISH.name), finish]

    def checked(self, action: Action) -> Action:
        """The action as its tool takes it. Raises `BadAction`."""
        if action.tool != FINISH.name or self.answer_format is None:
            return checked_action(action, self.tools)
        answer = action.args["answer"] if action.args.keys() == {"answer"} else dict(action.args)
        if isinstance(answer, str) and self.answer_format.schema.get("type") != "string":
            with suppress(Unreadable):
                answer = read_json(answer)
        try:
            return Action(FINISH.name, {"answer": self.answer_format.text(answer)})
        except InvalidAnswer as errors:
            raise BadAction(f"the answer does not fit its schema. {errors}") from None

    def mistake_in(self, action: Action) -> str | None:
        try:
            self.checked(action)
        except BadAction as mistake:
            return str(mistake)
        return None

    async def reset(self, task: str) -> Outcome:
        return Outcome(**await call_function("reset", self.env.reset, task, read=_stored))

    async def take_action(self, snapshot: Any, action: Action) -> tuple[Outcome | None, str | None]:
        """What an action brought, or None if that is unknown, and the answer if it gave one."""
        try:
            action = self.checked(action)
        except BadAction as mistake:
            return Outcome(f"Error: {mistake}", snapshot), None
        answer = action.text if action.tool == FINISH.name else None
        if not any(tool.name == action.tool for tool in self.env.tools):
            return Outcome("", snapshot, done=True), answer
        outcome = await perform(self.env, snapshot, action)
        return outcome, answer if outcome and outcome.done else None


async def perform(env: Environment, snapshot: Any, action: Action) -> Outcome | None:
    """Take a checked action. None if it had been started before a crash, and is not safe to repeat."""
    if isinstance(env, JobEnvironment):
        return await env.perform(snapshot, action)
    fields = await call_function("step", env.step, snapshot, action, read=_stored, once=not env.safe_to_repeat(action))
    return None if fields is None else Outcome(**fields)


def observed(text: str) -> str:
    return storable(clip(mask(text), OBSERVATION_CHARS))


def _stored(outcome: Any) -> dict[str, Any]:
    if not isinstance(outcome, Outcome) or not isinstance(outcome.observation, str):
        raise TypeError("an Outcome whose observation is text")
    reward = outcome.reward
    if reward is not None and not (isinstance(reward, numbers.Real) and 0 <= float(reward) <= 1):
        raise TypeError("an Outcome whose reward is from 0 to 1, or None")
    try:
        # The copy is what a resumed run would get, and the environment cannot change it later.
        snapshot = json.loads(storable(to_json(outcome.snapshot)))
    except (TypeError, ValueError):
        raise TypeError("an Outcome whose snapshot is JSON data") from None
    return {
        "observation": observed(outcome.observation),
        "snapshot": snapshot,
        "done": bool(outcome.done),
        "reward": None if reward is None else float(reward),
        "key": None if outcome.key is None else str(outcome.key),
    }
