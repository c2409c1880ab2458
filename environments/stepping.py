"""Resetting an environment and taking an action in it, as the graphs do."""

import json
import numbers
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from ..core.errors import mask
from ..core.limits import OBSERVATION_CHARS
from ..core.records import Action, Outcome, ToolSpec
from ..core.text import clip, storable, to_json
from ..models.model import Model
from ..runtime import waiting as flow
from ..runtime.jobs import Plan, unmetered, use
from .arguments import BadAction, checked_action
from .base import Environment

FINISH = ToolSpec.taking("finish", "answer", "Give the final answer and end the task.")


class PlannedEnvironment(Environment):
    """An environment whose step is made of jobs, so that a run budgets and keeps each of them."""

    models: tuple[Model, ...] = ()
    """One entry for each call that a step usually takes."""

    @abstractmethod
    def plan(self, snapshot: Any, action: Action) -> Plan[Outcome | None]:
        """None if the action was started before a crash. Raises `Spent` if the budget does not allow the step."""

    def step(self, snapshot: Any, action: Action) -> Outcome:
        outcome = flow.run(unmetered(self.plan(snapshot, action)))
        assert outcome is not None
        return outcome


def models_of(env: object) -> tuple[Model, ...]:
    return env.models if isinstance(env, PlannedEnvironment) else ()


def offered(env: Environment) -> Sequence[ToolSpec]:
    return env.tools if any(tool.name == FINISH.name for tool in env.tools) else [*env.tools, FINISH]


def begin(env: Environment, task: str) -> Plan[Outcome]:
    return Outcome(**(yield from use("reset", env.reset, task, read=_stored)))


def take(env: Environment, snapshot: Any, action: Action) -> Plan[tuple[Outcome | None, str | None]]:
    """What an action brought, or None if that is unknown, and the answer if it gave one."""
    try:
        action = checked_action(action, offered(env))
    except BadAction as mistake:
        return Outcome(f"Error: {mistake}", snapshot), None
    answer = action.text if action.tool == FINISH.name else None
    if not any(tool.name == action.tool for tool in env.tools):
        return Outcome("", snapshot, done=True), answer
    if isinstance(env, PlannedEnvironment):
        outcome = yield from env.plan(snapshot, action)
    else:
        once = not env.safe_to_repeat(action)
        fields = yield from use("step", env.step, snapshot, action, read=_stored, once=once)
        outcome = None if fields is None else Outcome(**fields)
    return outcome, answer if outcome and outcome.done else None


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
