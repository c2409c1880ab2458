"""The ways of doing a task that an evaluation compares."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.errors import UsageError
from ..graphs.lats import create_lats
from ..graphs.preact import create_preact
from ..judges.base import FunctionJudge, Judge
from ..judges.panel import as_judge
from ..models.model import Model, as_model, is_model
from ..runtime.graph import Graph
from ..runtime.run import Gate
from ..search import Strategy
from .cases import Case

Arms = Mapping[str, Mapping[str, Any]] | Sequence[str]

# The evaluation supplies these, and nobody is there to approve or review.
_WITHHELD = {"model", "proposer", "tools", "env", "checkpointer", "approve", "review"}


@dataclass(frozen=True)
class Arm:
    name: str
    options: Mapping[str, Any]

    @property
    def searches(self) -> bool:
        return "strategy" in self.options

    @property
    def uses_grader(self) -> bool:
        """Reflexion must be told that a trial failed. Without a test of the app's own, the grader tells it."""
        return self.options.get("trials", 1) != 1 and self.options.get("verify") is None

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "options": _plain(self.options), "uses_grader": self.uses_grader}

    def graph(self, case: Case, model: Model, total: Budget, gate: Gate | None, store: Checkpointer) -> Graph[Any, Any]:
        own = self.options.get("budget", Budget(calls=None))
        budget = replace(own, prices=own.prices or total.prices) if isinstance(own, Budget) else own
        options = {**self.options, "budget": budget, "checkpointer": store}
        if self.uses_grader:
            options["verify"] = lambda attempt: bool(case.grade(attempt) == 1)
        graph: Graph[Any, Any]
        if self.searches:
            graph = create_lats(model, env=case.env, **options)
        else:
            graph = create_preact(model, case.env or [], **{"max_steps": case.max_steps, **options})
        graph.builder.gate = gate
        return graph


def read_arms(arms: Arms) -> list[Arm]:
    if isinstance(arms, list | tuple) and all(isinstance(style, str) for style in arms):
        arms = {style: {"style": style} for style in arms}
    if not isinstance(arms, Mapping) or not arms:
        raise UsageError('arms maps names to options, as in {"react": {"style": "react"}}, or lists styles.')
    return [_arm(name, options) for name, options in arms.items()]


def _arm(name: object, options: object) -> Arm:
    if not isinstance(name, str) or not name.strip() or "/" in name or not name.isprintable():
        raise UsageError(f"An arm's name is printable text with no / in it, not {name!r}.")
    if not isinstance(options, Mapping):
        raise UsageError(f"The arm {name} needs a dict of options, not {type(options).__name__}.")
    factory = create_lats if "strategy" in options else create_preact
    known = inspect.signature(factory).parameters.keys() - _WITHHELD
    if unknown := [option for option in options if option not in known]:
        kind = "with" if "strategy" in options else "without"
        raise UsageError(f"The arm {name} has {unknown[0]!r}. One {kind} a strategy takes {', '.join(sorted(known))}.")
    judge = {} if options.get("judge") is None else {"judge": as_judge(options["judge"])}
    return Arm(name, {**options, **judge})


def _plain(value: Any) -> Any:
    """An option as JSON data that is the same in another process, and holds no key."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if is_model(value):
        return as_model(value).name
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, FunctionJudge):
        return value.name
    if isinstance(value, Budget | Strategy | Judge):
        return {"type": type(value).__name__, **{key.lstrip("_"): _plain(item) for key, item in vars(value).items()}}
    return getattr(value, "__name__", type(value).__name__)
