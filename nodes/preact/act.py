"""act: take the chosen action, after a person's approval where the app asks for it."""

from collections.abc import Mapping
from typing import Any

from langgraph.types import interrupt

from ...core.records import Action, Outcome
from ...core.step import Step
from ...environments.stepping import observed
from ...runtime.jobs import BudgetSpent
from ...runtime.run import Run, Update
from .agent import Agent
from .state import PreactState, last_step

_HOW = 'Resume with "approve", {"decision": "edit", "args": {...}} or {"decision": "reject", "reason": "..."}.'


async def act(agent: Agent, state: PreactState, run: Run) -> Update:
    step, snapshot = last_step(state), state["snapshot"]
    if step is None or step["observation"] is not None:
        return {}
    if step["action"] is None:
        return _brought(Outcome(agent.prompts("unreadable"), snapshot))
    action, change = Action(**step["action"]), Step(id=step["id"])
    if action.tool in state["settings"]["approve"] and "approval" not in step and not agent.world.mistake_in(action):
        decision, action, reason = _ask_person(agent, step, action)
        change.update({"approval": decision, "action": {"tool": action.tool, "args": dict(action.args)}})
        if decision == "reject":
            refusal = observed(agent.prompts("rejected_action", reason=reason))
            return {**_brought(Outcome(refusal, snapshot)), "steps": [change]}
    update: Update = {"steps": [change]} if "approval" in change else {}
    run.emit("act", step=step["id"], tool=action.tool, args=dict(action.args))
    try:
        outcome, answer = await agent.world.take_action(snapshot, action)
    except BudgetSpent:
        return update
    if outcome is None:
        run.warn(
            f"The run was interrupted while {action.tool} was running. Its outcome is unknown: it was not run again."
        )
        outcome = Outcome(agent.prompts("unknown_outcome"), snapshot)
    return {**update, **_brought(outcome, answer)}


def _brought(outcome: Outcome, answer: str | None = None) -> Update:
    return {"outcome": {**vars(outcome), "answer": answer}}


def _ask_person(agent: Agent, step: Step, action: Action) -> tuple[str, Action, str]:
    """Only a clear approval lets the tool run. Any other answer is asked for again."""
    question = {
        "kind": "approve",
        "tool": action.tool,
        "args": dict(action.args),
        "thought": step["thought"],
        "how": _HOW,
    }
    while True:
        answer: Any = interrupt(question)
        if not isinstance(answer, Mapping):
            answer = {"decision": "approve" if answer is True else "reject" if answer is False else answer}
        decision, mistake = answer.get("decision"), None
        if decision == "reject" or (decision == "approve" and "args" not in answer):
            return decision, action, str(answer.get("reason") or "")
        if decision == "edit" and isinstance(answer.get("args"), Mapping):
            edited = Action(action.tool, dict(answer["args"]))
            if not (mistake := agent.world.mistake_in(edited)):
                return decision, edited, ""
        question = {**question, "error": mistake or _HOW}
