"""observe: record what the action brought, and whether that ends the trial."""

from ...core.step import Step
from ...runtime.jobs import as_bool, call_function
from ...runtime.run import Run, Update
from .agent import Agent
from .state import PreactState, current_steps


async def observe(agent: Agent, state: PreactState, run: Run) -> Update:
    if (outcome := state["outcome"]) is None:
        return {}
    *earlier, step = current_steps(state)
    change = Step(id=step["id"], observation=outcome["observation"], reward=outcome["reward"], repeats=1)
    change["calls"] = state["usage"]["calls"]
    same = earlier and (earlier[-1]["action"], earlier[-1]["observation"]) == (step["action"], outcome["observation"])
    if same and not agent.world.env.changed(state["snapshot"], outcome["snapshot"]):
        change["repeats"] = earlier[-1]["repeats"] + 1
    run.emit(
        "observe", step=step["id"], observation=outcome["observation"], reward=outcome["reward"], done=outcome["done"]
    )

    ending = "stuck" if change["repeats"] >= state["settings"]["stuck_after"] else None
    if outcome["done"]:
        if outcome["answer"] is not None or not agent.answer_format:
            change["answer"] = outcome["observation"] if outcome["answer"] is None else outcome["answer"]
        attempt = agent.attempt(state, [*earlier, {**step, **change}], outcome["snapshot"])
        passed = None if attempt.reward is None else attempt.reward == 1
        if agent.verify and passed is not False:
            passed = await call_function("verify", agent.verify, attempt, read=as_bool)
        ending = "finished" if passed is None else "solved" if passed else "rejected"
    update: Update = {"steps": [change], "snapshot": outcome["snapshot"], "outcome": None}
    return {**update, "trial": {**state["trial"], "ending": ending}} if ending else update
