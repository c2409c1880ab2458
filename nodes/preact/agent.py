"""An agent as `create_preact` was asked for it: its model, its tools and its settings."""

import json
from collections.abc import Mapping
from typing import Any

from ...actors.text import TextActor
from ...core.records import Attempt
from ...core.settings import AgentSettings, declared
from ...core.step import Step, action_text
from ...environments.stepping import World, models_of
from ...environments.tools import as_environment, named_tools
from ...models.model import Model, as_model
from ...runtime.run import Update
from ..algorithm import Algorithm
from ..chat import conversation
from .state import PreactState, Trial


class Agent(Algorithm):
    name = "preact"
    continues_after = "observe"
    lends_checkpointer = True
    declarations = declared(AgentSettings)

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__(arguments, self.declarations)
        self.world = World(as_environment(arguments["tools"]), self.answer_format)
        self.defaults["approve"] = named_tools("approve", arguments["approve"], self.world.tools)
        self.model = as_model(arguments["model"])
        self.actor = TextActor(self.model, self.world.tools, self.prompts)
        self.settings({})

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.model, *models_of(self.world.env))

    def settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        settings = {**self.defaults, **{name: value for name, value in overrides.items() if name in self.defaults}}
        self.check(settings)
        each = len(self.models) + (settings["style"] == "preact" and settings["reflect"] == "model")
        return {**settings, "worst_case": settings["trials"] * (settings["max_steps"] * each + 1) - 1}

    async def new_trial(self, task: str, number: int, first: int) -> Update:
        outcome = await self.world.reset(task)
        trial = Trial(number=number, first=first, observation=outcome.observation, ending=None)
        return {"trial": trial, "snapshot": outcome.snapshot, "outcome": None}

    def attempt(self, state: PreactState, steps: list[Step], snapshot: Any) -> Attempt:
        """A trial as `verify` and the writer of a lesson see it."""
        answer = steps[-1].get("answer", "") if steps else ""
        return Attempt(
            state["task"],
            answer,
            [action_text(step) for step in steps],
            observations=[step["observation"] or "" for step in steps],
            reward=reward_of(steps),
            snapshot=snapshot,
            lessons=list(state["lessons"]),
            value=self.answer_format.load(json.loads(answer)) if self.answer_format and answer else None,
            messages=conversation(state),
        )


def reward_of(steps: list[Step]) -> float | None:
    """The environment's last word on a trial."""
    return next((step["reward"] for step in reversed(steps) if step.get("reward") is not None), None)
