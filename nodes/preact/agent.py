"""What an agent is made of. Models and keys stay here, outside the state and so outside checkpoints."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.budget import Budget
from ...core.records import Action, Attempt
from ...core.settings import PreactSettings, checked
from ...environments.base import Environment
from ...environments.stepping import begin, models_of, offered
from ...environments.tools import as_environment, named_tools
from ...models.model import Model, as_model
from ...prompts import Overrides, Prompts
from ...runtime.jobs import Plan
from ..lifecycle import check_prices, shared_defaults
from ..state import Update
from .state import PreactState, Step, Trial


@dataclass(frozen=True)
class Agent:
    model: Model
    env: Environment
    verify: Callable[[Attempt], Any] | None
    prompts: Prompts
    defaults: dict[str, Any]

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.model, *models_of(self.env))

    def settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        settings = {**self.defaults, **overrides}
        check_prices(settings, self.models)
        each = len(self.models) + (settings["style"] == "preact" and settings["reflect"] == "model")
        return {**settings, "worst_case": settings["trials"] * (settings["max_steps"] * each + 1) - 1}

    def new_trial(self, task: str, number: int, first: int) -> Plan[Update]:
        outcome = yield from begin(self.env, task)
        trial = Trial(number=number, first=first, observation=outcome.observation, ending=None)
        return {"trial": trial, "snapshot": outcome.snapshot, "outcome": None}


def action_text(step: Step) -> str:
    return str(Action(**step["action"])) if step["action"] else "(no readable action)"


def attempt_of(state: PreactState, steps: list[Step], snapshot: Any) -> Attempt:
    return Attempt(
        state["task"],
        steps[-1].get("answer", "") if steps else "",
        [action_text(step) for step in steps],
        observations=[step["observation"] or "" for step in steps],
        reward=reward_of(steps),
        snapshot=snapshot,
        lessons=list(state["lessons"]),
    )


def reward_of(steps: list[Step]) -> float | None:
    """The environment's last word on a trial."""
    return next((step["reward"] for step in reversed(steps) if step.get("reward") is not None), None)


def assemble(
    model: Any,
    tools: Any,
    verify: Any,
    approve: Collection[str],
    budget: Budget,
    prompts: Overrides,
    options: Mapping[str, Any],
) -> Agent:
    """Check `create_preact`'s arguments, so that a mistake in them costs no call."""
    env = as_environment(tools)
    defaults = {**checked(PreactSettings, options), **shared_defaults(budget, verify)}
    defaults["approve"] = named_tools("approve", approve, offered(env))
    agent = Agent(as_model(model), env, verify, Prompts(prompts), defaults)
    agent.settings({})
    return agent
