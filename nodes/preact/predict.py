"""predict: a step's one model call, which chooses an action and predicts what it may bring."""

from ...actors.text import Situation, is_confronted
from ...core.step import Step
from ...models.ask import Unanswered
from ...runtime.jobs import BudgetSpent
from ...runtime.run import Run, Update
from ..chat import conversation
from .agent import Agent
from .reflect import record_comparison
from .state import PreactState, current_steps, last_step


async def predict(agent: Agent, state: PreactState, run: Run) -> Update:
    previous, settings, trial = last_step(state), state["settings"], state["trial"]
    if previous and previous["observation"] is None:
        return {}  # The budget ran out while the environment was answering that step.
    step = Step(id=len(state["steps"]), trial=trial["number"], thought="", action=None, predictions=[])
    step.update({"observation": None, "matched": None, "surprise": None, "reflection": None})
    situation = Situation(
        state["task"],
        conversation(state),
        trial["observation"],
        state["lessons"],
        current_steps(state),
        settings,
        state["room"],
    )
    try:
        reply = await agent.actor.choose(situation)
    except BudgetSpent:
        return {"room": situation.room}
    except Unanswered as problem:
        run.warn(f"A step was lost because no action could be read from the model's replies. {problem}")
        return {"steps": [step], "room": situation.room}

    step["action"] = {"tool": reply.action.tool, "args": dict(reply.action.args)}
    step["thought"] = reply.thought if settings["style"] != "act" else ""
    step["predictions"] = reply.predictions if settings["style"] == "preact" else []
    changes = []
    if previous and is_confronted(settings, previous) and (reply.compared or reply.reflection):
        changes.append(record_comparison(run, previous, reply.matched, reply.reflection, reply.compared))
    run.emit(
        "predict", step=step["id"], thought=step["thought"], action=step["action"], predictions=step["predictions"]
    )
    return {"steps": [*changes, step], "room": situation.room}
