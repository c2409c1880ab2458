"""reflect: set predictions against what came, learn from a failed trial, and decide whether to go on."""

from typing import Any, Literal

from ...core.step import Step, action_text
from ...core.text import quoted
from ...environments.stepping import models_of
from ...models import schemas
from ...models.ask import Unanswered, ask
from ...models.replies import read_comparison
from ...models.request import Request
from ...prompts import paragraphs, quoting
from ...prompts.conversation import Conversation
from ...runtime.jobs import BudgetSpent
from ...runtime.run import Run, Update
from ..chat import conversation
from ..lessons import write_lesson
from .agent import Agent
from .state import PreactState, current_steps, last_step


async def reflect(agent: Agent, state: PreactState, run: Run) -> Update:
    settings, trial, step = state["settings"], state["trial"], last_step(state)
    unobserved = step is not None and step["observation"] is None
    ending = trial["ending"]
    if not ending and not unobserved and len(state["steps"]) - trial["first"] >= settings["max_steps"]:
        ending = "max_steps"
    if ending in ("solved", "finished") or (ending and trial["number"] >= settings["trials"]):
        return {"stop_reason": "finished" if ending == "rejected" else ending}

    update: Update = {}
    try:
        if ending:
            update = await _try_again(agent, state, run, ending)
        # Inline, the next call is shown the predictions beside the observation and reports on them itself.
        elif settings["reflect"] == "model" and step and _awaits_comparison(step):
            update = {"steps": [await _compare(agent, state, run, step)]}
    except BudgetSpent:
        return {"stop_reason": "budget"}
    needed = len(models_of(agent.world.env)) + (not unobserved)
    return {**update, "stop_reason": None if run.meter.affordable() >= max(needed, 1) else "budget"}


def after_reflect(agent: Agent, state: PreactState) -> Literal["predict", "finish"]:
    return "finish" if state["stop_reason"] else "predict"


def record_comparison(run: Run, step: Step, matched: int | None, reflection: str, told: bool = True) -> Step:
    """How a step's predictions fared. A number that names none of them is neither a hit nor a surprise."""
    known = told and (matched is None or 1 <= matched <= len(step["predictions"]))
    facts: dict[str, Any] = {"matched": matched if known else None, "surprise": matched is None if known else None}
    run.emit("reflect", step=step["id"], reflection=reflection, **facts)
    return Step(id=step["id"], matched=facts["matched"], surprise=facts["surprise"], reflection=reflection)


def _awaits_comparison(step: Step) -> bool:
    return bool(step["predictions"]) and step["observation"] is not None and step["reflection"] is None


async def _compare(agent: Agent, state: PreactState, run: Run, step: Step) -> Step:
    prompts = agent.prompts
    shown = quoted("step", action_text(step)), quoting.predictions(step["predictions"])
    user = paragraphs(quoting.task(prompts, state["task"]), *shown, quoted("observation", step["observation"] or ""))
    schema = schemas.record(**schemas.comparison(len(step["predictions"])))
    request = Request(
        "comparison", Conversation(conversation(state)).for_reviewer(prompts, prompts("compare"), user), schema
    )
    try:
        matched, reflection = await ask(
            agent.model, request, lambda r: read_comparison(r["text"], cut=r["cut"]), prompts
        )
    except Unanswered as problem:
        run.warn(f"A step's predictions could not be compared with its observation. {problem}")
        return Step(id=step["id"], reflection="")
    return record_comparison(run, step, matched, reflection)


async def _try_again(agent: Agent, state: PreactState, run: Run, ending: str) -> Update:
    run.calls_to_keep = 1  # A lesson is of no use if no step follows it.
    attempt = agent.attempt(state, current_steps(state), state["snapshot"])
    room = min(24_000, 2 * (state["room"] or agent.model._window or 24_000))
    lesson = await write_lesson(agent.model, agent.prompts, attempt, agent.prompts(f"ending_{ending}"), room)
    number = state["trial"]["number"]
    run.emit("lesson", trial=number, ending=ending, lesson=lesson)
    return {**await agent.new_trial(state["task"], number + 1, len(state["steps"])), "lessons": [lesson]}
