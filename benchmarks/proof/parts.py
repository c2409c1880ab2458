"""One comparison of the benchmark."""

from dataclasses import dataclass
from typing import Any

from forelook.evaluation.cases import Case

from ..public_tasks import Task


@dataclass(frozen=True)
class Part:
    cases: list[Case]
    arms: dict[str, dict[str, Any]]
    baselines: tuple[str, ...]
    size: int
    """How many of the cases are run, unless the command says otherwise."""


def case_of(task: Task) -> Case:
    return Case(task.id, task.text, lambda attempt: float(task.is_right(attempt.text)))
