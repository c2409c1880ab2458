"""What a search is made of. Models and keys stay here, outside the state and so outside checkpoints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...core.budget import Budget
from ...core.errors import UsageError
from ...core.records import Attempt
from ...core.settings import LatsSettings, checked
from ...environments.base import Environment
from ...environments.stepping import models_of
from ...environments.steps import Steps
from ...environments.tools import as_environment
from ...judges.base import Judge
from ...judges.panel import as_judge
from ...models.model import Model, as_model, is_model
from ...prompts import Overrides, Prompts
from ...search import STRATEGIES
from ...search.strategy import Strategy
from ...search.tree import Tree
from ..lifecycle import check_prices, shared_defaults
from .state import LatsState


@dataclass(frozen=True)
class Search:
    proposer: Model | Callable[[Attempt, int], Any]
    judge: Judge | None
    env: Environment | Steps | None
    verify: Callable[[Attempt], Any] | None
    prompts: Prompts
    default_strategy: Strategy
    defaults: dict[str, Any]

    @property
    def models(self) -> tuple[Model, ...]:
        proposing = (self.proposer,) if isinstance(self.proposer, Model) else ()
        return (*proposing, *(self.judge.models if self.judge else ()), *models_of(self.env))

    @property
    def calls_to_score(self) -> int:
        return len(self.models) - self.calls_to_propose

    @property
    def calls_to_propose(self) -> int:
        return int(isinstance(self.proposer, Model))

    def settings(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        strategy = self.strategy({"strategy": self.default_strategy.name, **overrides})
        chosen = {name: value for name, value in overrides.items() if name in self.defaults}
        settings = {**self.defaults, **chosen, "strategy": strategy.name, **vars(strategy), "drafts": self.env is None}
        check_prices(settings, self.models)
        return {**settings, "worst_case": self._worst_case(settings)}

    def strategy(self, settings: Mapping[str, Any]) -> Strategy:
        name = settings["strategy"]
        base = self.default_strategy if name == self.default_strategy.name else STRATEGIES[name]()
        changed = {key: settings[key] for key, value in vars(base).items() if settings.get(key, value) != value}
        return replace(base, **changed) if changed else base

    def tree(self, state: LatsState) -> Tree:
        drafts = self.env is None
        return Tree(state["tree"], self.strategy(state["settings"]).depth_limit(drafts), drafts)

    def samples(self, settings: Mapping[str, Any]) -> bool:
        """Whether each candidate takes a call of its own."""
        wanted = settings["proposals"] == "sample" or self.strategy(settings).independent
        return wanted and isinstance(self.proposer, Model)

    def _worst_case(self, settings: Mapping[str, Any]) -> int:
        """The most calls that a search makes if every reply can be read."""
        size = self.strategy(settings).size(self.env is None)
        proposing = (size.candidates if self.samples(settings) else size.expansions) * self.calls_to_propose
        judging = len(self.judge.models) if self.judge else 0
        scoring = size.candidates * (self.calls_to_score + judging * settings["rejudge"])
        return int(proposing + scoring + size.lessons * bool(self.models))

    def attempt(self, state: LatsState, tree: Tree, end: int | None) -> Attempt:
        """The path down to a node, as a judge sees it: without scores and without predictions."""
        path = tree.path(end)
        in_world = isinstance(self.env, Environment)
        return Attempt(
            state["task"],
            path[-1].get("answer", path[-1]["text"]) if path else "",
            [node["text"] for node in path],
            observations=[node.get("observation", "") for node in path] if in_world else [],
            reward=path[-1].get("reward") if path else None,
            snapshot=snapshot_at(state, end) if in_world else None,
            lessons=list(state["lessons"]),
        )


def snapshot_at(state: LatsState, node: int | None) -> Any:
    return (state["root"] if node is None else state["snapshots"][node]).get("snapshot")


def assemble(
    proposer: Any,
    judge: Any,
    strategy: Strategy,
    env: Any,
    verify: Any,
    budget: Budget,
    prompts: Overrides,
    options: Mapping[str, Any],
) -> Search:
    """Check `create_lats`'s arguments, so that a mistake in them costs no call."""
    if is_model(proposer):
        same = judge is None or judge is proposer or (isinstance(judge, str) and judge == proposer)
        proposer = as_model(proposer)
        judge = proposer if same else judge
    elif not callable(proposer):
        raise UsageError(f"A proposer is a model or a function (Attempt, n), not {type(proposer).__name__}.")
    if not isinstance(strategy, Strategy):
        raise UsageError(f"strategy takes Beam(), MCTS(), BestFirst() or BestOfN(), not {strategy!r}.")
    if env is not None and not isinstance(env, Steps):
        env = as_environment(env)
        if not env.can_branch:
            raise UsageError(
                "A search cannot branch over this environment: it may have side effects, and each branch would "
                "really act. Use create_preact, Tools(..., side_effects=False) or Database(..., scratch=True)."
            )
    if judge is None and verify is None and not isinstance(env, Environment):
        raise UsageError(
            "A proposer that is a function needs a judge or verify: nothing else could rank its candidates."
        )
    defaults = {**checked(LatsSettings, options), **shared_defaults(budget, verify)}
    search = Search(
        proposer, None if judge is None else as_judge(judge), env, verify, Prompts(prompts), strategy, defaults
    )
    search.settings({})
    return search
