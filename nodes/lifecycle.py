"""How both graphs begin and end."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langgraph.types import Overwrite

from ..core.budget import Budget, no_usage, require_prices
from ..core.errors import UsageError
from ..core.formats import FORMAT
from ..core.limits import TASK_CHARS
from ..core.text import clip, storable
from ..models.clients import is_local
from ..models.model import Model
from .run import Run
from .state import Header, State, Update


def task_of(given: Mapping[str, Any]) -> str:
    """The task, or else the user's last chat message."""
    task = given.get("task")
    if not task and given.get("messages"):
        messages = given["messages"]
        try:
            asked = convert_to_messages(messages if isinstance(messages, list) else [messages])
        except (ValueError, NotImplementedError):
            raise UsageError("messages must be a list of chat messages, each with a role and content.") from None
        task = next((str(message.text) for message in reversed(asked) if message.type == "human"), "")
    if task is None:
        raise UsageError('There is no task. The input is {"task": "..."} or {"messages": [...]}.')
    if not isinstance(task, str):
        raise UsageError(f"The task must be text, not {type(task).__name__}.")
    if len(task) > TASK_CHARS:
        raise UsageError(f"The task is longer than the limit of {TASK_CHARS:,} characters. Shorten it.")
    if not task.strip():
        raise UsageError("The task is empty. Say what you want done.")
    return storable(task)


def shared_defaults(budget: object, verify: object) -> dict[str, Any]:
    if not isinstance(budget, Budget):
        raise UsageError(f"budget takes a Budget, such as Budget(calls=50), not {budget!r}.")
    if verify is not None and not callable(verify):
        raise UsageError(f"verify takes a function (Attempt) -> bool, not {type(verify).__name__}.")
    return budget.settings()


def check_prices(settings: Mapping[str, Any], models: Iterable[Model]) -> None:
    require_prices(settings, (model.name for model in models if not is_local(model.name)))


def opening(graph: str, state: State, settings: dict[str, Any], run: Run) -> Update:
    """A fresh state, with nothing left of an earlier task on the thread."""
    task = task_of(state)
    run.emit("start", format=FORMAT, task=task, settings=settings)
    return {
        "forelook": Header(format=FORMAT, graph=graph, task=clip(task, 2000)),
        "task": task,
        "chat": not state.get("task"),
        "settings": settings,
        "usage": no_usage(settings["prices"]),
        "answer": None,
        "score": None,
        "stop_reason": None,
        "warnings": Overwrite([]),
        "findings": [],
    }


def closing(state: State, run: Run, answer: str | None, score: float | None, findings: list[str]) -> Update:
    """`findings` are about the run as it stands, so they replace those of an earlier end that was continued."""
    reason = state["stop_reason"]
    run.emit("finish", answer=answer, score=score, stop_reason=reason, usage=state["usage"])
    kept = [warning for warning in state["warnings"] if warning not in state.get("findings", ())]
    update: Update = {"answer": answer, "score": score, "findings": findings}
    if kept + findings != state["warnings"]:
        update["warnings"] = Overwrite(kept + findings)
    if state["chat"]:
        update["messages"] = [AIMessage(f"The run ended with no answer ({reason})." if answer is None else answer)]
    return update
