"""reflect: set predictions against what came, learn from a failed trial, and decide whether to go on."""

from typing import Literal

from ...core.text import quoted
from ...environments.stepping import models_of
from ...models import schemas
from ...models.ask import Spent, Unanswered, ask
from ...models.model import Request
from ...models.replies import read_comparison
from ...prompts import paragraphs, quoting
from ...runtime.jobs import Plan
from ..lessons import write_lesson
from ..run import Run
from ..state import Update
from .agent import Agent, action_text, attempt_of
from .predict import compared
from .state import PreactState, Step, current_steps, last_step


def reflect(agent: Agent, state: PreactState, run: Run) -> Plan[Update]:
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
            update = yield from _try_again(agent, state, run, ending)
        # Inline, the next call is shown the predictions beside the observation and reports on them itself.
        elif settings["reflect"] == "model" and step and _awaits_comparison(step):
            update = {"steps": [(yield from _compare(agent, state, run, step))]}
    except Spent:
        return {"stop_reason": "budget"}
    needed = len(models_of(agent.env)) + (not unobserved)
    return {**update, "stop_reason": None if run.meter.affordable() >= max(needed, 1) else "budget"}


def after_reflect(state: PreactState) -> Literal["predict", "finish"]:
    return "finish" if state["stop_reason"] else "predict"


def _awaits_comparison(step: Step) -> bool:
    return bool(step["predictions"]) and step["observation"] is not None and step["reflection"] is None


def _compare(agent: Agent, state: PreactState, run: Run, step: Step) -> Plan[Step]:
    prompts = agent.prompts
    shown = quoted("step", action_text(step)), quoting.predictions(step["predictions"])
    user = paragraphs(quoting.task(prompts, state["task"]), *shown, quoted("observation", step["observation"] or ""))
    schema = schemas.record(**schemas.comparison(len(step["predictions"])))
    request = Request("comparison", [("system", prompts("compare")), ("user", user)], schema)
    try:
        matched, reflection = yield from ask(
            agent.model, request, lambda r: read_comparison(r["text"], cut=r["cut"]), prompts
        )
    except Unanswered as problem:
        run.warn(f"A step's predictions could not be compared with its observation. {problem}")
        return Step(id=step["id"], reflection="")
    return compared(run, step, matched, reflection)


def _try_again(agent: Agent, state: PreactState, run: Run, ending: str) -> Plan[Update]:
    run.reserved = 1  # A lesson is of no use if no step follows it.
    attempt = attempt_of(state, current_steps(state), state["snapshot"])
    room = min(24_000, 2 * (state["room"] or agent.model._window or 24_000))
    lesson = yield from write_lesson(agent.model, agent.prompts, attempt, agent.prompts(f"ending_{ending}"), room)
    number = state["trial"]["number"]
    run.emit("lesson", trial=number, ending=ending, lesson=lesson)
    return {**(yield from agent.new_trial(state["task"], number + 1, len(state["steps"]))), "lessons": [lesson]}
