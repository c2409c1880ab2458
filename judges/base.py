"""What a judge is, and the judge that is a plain function."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.records import Attempt, Verdict
from ..core.text import clip, storable
from ..models.model import Model
from ..prompts import Prompts
from ..runtime import waiting as flow
from ..runtime.jobs import Plan, truth, unmetered, use


@dataclass(frozen=True)
class Ruling:
    score: float | None
    reason: str = ""
    complete: bool = True
    """False if the budget ran out before every member of a panel had voted."""
    votes: list[dict[str, Any]] = field(default_factory=list)
    """From a panel: each member's `judge` (its name), `model` (whether it is one), `score` and `reason`."""


@dataclass(frozen=True)
class Scene:
    """What a model needs to know about the search that an attempt comes from."""

    prompts: Prompts
    drafts: bool = True
    """Whether a candidate is a whole answer, or else one more step."""
    opening: str = ""
    """What the environment showed at the start."""
    votes: Sequence[dict[str, Any]] = ()
    """Those of an incomplete ruling on this attempt, which are paid for already."""


class Judge(ABC):
    name: str
    models: tuple[Model, ...] = ()
    """One entry for each call that a ruling takes."""

    requirements: tuple[Callable[[Attempt], Any], ...] = ()

    def veto(self, attempt: Attempt) -> Plan[str | None]:
        """Which hard rule an attempt breaks, if any."""
        for holds in self.requirements:
            if not (yield from use("rule", holds, attempt, read=truth)):
                name = getattr(holds, "__name__", type(holds).__name__)
                meaning = (getattr(holds, "__doc__", None) or "").strip().partition("\n")[0]
                return f"It breaks the rule {name}. {meaning}".strip()
        return None

    @abstractmethod
    def rule(self, attempt: Attempt, scene: Scene) -> Plan[Ruling]:
        """Raises `Spent` if the budget allows no ruling."""

    def __call__(self, attempt: Attempt) -> Verdict:
        """Judge one attempt outside any search and any budget, to try the judge out."""
        if broken := flow.run(unmetered(self.veto(attempt))):
            return Verdict(0.0, broken)
        ruling = flow.run(unmetered(self.rule(attempt, Scene(Prompts()))))
        return Verdict(ruling.score, ruling.reason)


class FunctionJudge(Judge):
    def __init__(self, function: Callable[[Attempt], Any]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function

    def rule(self, attempt: Attempt, scene: Scene) -> Plan[Ruling]:
        score, reason = yield from use("judge", self._function, attempt, read=_read)
        return Ruling(score, reason)


def is_score(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) <= 10


def _read(value: Any) -> list[Any]:
    verdict = value if isinstance(value, Verdict) else Verdict(value)
    # A bare None is more often a forgotten `return` than "could not judge".
    if value is None or not (verdict.score is None or is_score(verdict.score)):
        raise TypeError("a number from 0 to 10, or a Verdict with such a score or None")
    return [None if verdict.score is None else float(verdict.score), storable(clip(str(verdict.reason), 4000))]
