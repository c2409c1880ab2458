"""The values that Forelook hands to an app's functions and takes back from them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from .text import to_json

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


@dataclass(frozen=True)
class Attempt:
    """What a proposer, a judge or `verify` is shown."""

    task: str
    text: str = ""
    """The newest candidate or answer. Empty when a proposer is asked for the first candidates."""
    steps: list[str] = field(default_factory=list)
    """The texts from the root down to `text`."""
    _: KW_ONLY
    score: float | None = None
    reason: str = ""
    """For a proposer: what the judge made of `text`."""
    observations: list[str] = field(default_factory=list)
    """In an environment: what each of `steps` brought."""
    reward: float | None = None
    snapshot: Any = None
    """In an environment: its state after the last step."""
    predictions: list[dict[str, str]] = field(default_factory=list)
    """For a proposer: what was predicted for the last step."""
    lessons: list[str] = field(default_factory=list)
    """Reflections on earlier tries in this run."""
    value: Any = None
    """With a `response_format`: the answer as an object of that type."""
    messages: "list[BaseMessage]" = field(default_factory=list, compare=False, repr=False)
    """The conversation that `task` comes from, with its system prompt and its attachments."""


@dataclass(frozen=True)
class Verdict:
    """A score from 0 to 10, or None for "could not judge", and the reason for it."""

    score: float | None
    reason: str = ""


@dataclass(frozen=True)
class Action:
    """One use of a tool."""

    tool: str
    args: Mapping[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The value of the only argument, or else all the arguments as JSON."""
        value = next(iter(self.args.values())) if len(self.args) == 1 else dict(self.args)
        return value if isinstance(value, str) else to_json(value)

    def __str__(self) -> str:
        return f"{self.tool}({', '.join(f'{name}={to_json(value)}' for name, value in self.args.items())})"


@dataclass(frozen=True)
class Outcome:
    """What an environment answers to a reset or a step."""

    observation: str
    snapshot: Any = None
    """JSON data from which the next step can be taken, in this process or another. It is stored in checkpoints."""
    done: bool = False
    reward: float | None = None
    """From 0 to 1, where 1 is success. None if the environment does not grade."""
    key: str | None = None
    """A name that equal states share. A search judges and expands such a state once."""


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told about it."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON schema of the arguments."""

    @classmethod
    def taking(cls, name: str, argument: str, description: str) -> "ToolSpec":
        """A tool with one text argument."""
        properties = {argument: {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": [argument], "additionalProperties": False}
        return cls(name, description, schema)
