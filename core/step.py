"""One step of an agent, as it is stored and as the output shows it."""

from typing import Any

from typing_extensions import TypedDict

from .records import Action


class Step(TypedDict, total=False):
    """docs/output.md describes the fields."""

    id: int
    trial: int
    thought: str
    action: dict[str, Any] | None
    predictions: list[dict[str, str]]
    observation: str | None
    matched: int | None
    surprise: bool | None
    reflection: str | None
    reward: float | None
    repeats: int
    answer: str
    approval: str
    calls: int


def action_text(step: Step) -> str:
    return str(Action(**step["action"])) if step["action"] else "(no readable action)"
