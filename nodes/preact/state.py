"""The state of an agent."""

from typing import Annotated, Any, NotRequired

from langgraph.types import Interrupt
from typing_extensions import TypedDict

from ...core.step import Step
from ...runtime.channels import records
from ..state import Result, State


class Trial(TypedDict):
    number: int
    first: int
    """The id of its first step."""
    observation: str
    """What the environment showed at its start."""
    ending: str | None
    """Once it is over: solved, finished, rejected, stuck or max_steps."""


class PreactResult(Result):
    steps: Annotated[list[Step], records()]


class PreactOutput(PreactResult):
    """What an agent returns. docs/output.md describes the keys."""

    __interrupt__: NotRequired[list[Interrupt]]


class PreactState(State, PreactResult):
    trial: Trial
    snapshot: Any
    outcome: dict[str, Any] | None
    """On its way from `act` to `observe`."""
    room: int | None
    """The tokens that history may take up, once the model has refused a prompt as too long."""


def current_steps(state: PreactState) -> list[Step]:
    return state["steps"][state["trial"]["first"] :]


def last_step(state: PreactState) -> Step | None:
    return state["steps"][-1] if len(state["steps"]) > state["trial"]["first"] else None
