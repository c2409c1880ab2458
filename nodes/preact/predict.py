"""predict: a step's one model call, which chooses an action and predicts what it may bring."""

from typing import Any

from ...core.errors import ModelError
from ...environments.stepping import offered
from ...models import replies, schemas
from ...models.ask import Spent, TooLong, Unanswered, ask
from ...models.clients import is_local
from ...models.model import Request
from ...models.reply import Reply, estimate_tokens
from ...prompts import paragraphs, quoting
from ...runtime.jobs import Plan
from ..run import Run
from ..state import Update
from .agent import Agent
from .history import history
from .state import PreactState, Step, current_steps, last_step

_UNKNOWN_WINDOW = 32_000
_LEAST_ROOM = 100


def predict(agent: Agent, state: PreactState, run: Run) -> Plan[Update]:
    previous, style = last_step(state), state["settings"]["style"]
    if previous and previous["observation"] is None:
        return {}  # The budget ran out while the environment was answering that step.
    step = Step(id=len(state["steps"]), trial=state["trial"]["number"], thought="", action=None, predictions=[])
    step.update({"observation": None, "matched": None, "surprise": None, "reflection": None})
    room = state["room"]

    def read(reply: Reply) -> replies.Step:
        return replies.read_step(reply["text"], offered(agent.env), cut=reply["cut"], tool_calls=reply["tool_calls"])

    while True:
        request, used = _request(agent, state, room)
        try:
            reply = yield from ask(agent.model, request, read, agent.prompts)
            break
        except Spent:
            return {"room": room}
        except TooLong as problem:
            room = min(used, room or used) // 2
            if room < _LEAST_ROOM:
                raise ModelError(f"{problem} Shorten the task, or use a model with a larger window.") from None
        except Unanswered as problem:
            run.warn(f"A step was lost because no action could be read from the model's replies. {problem}")
            return {"steps": [step], "room": room}

    step["action"] = {"tool": reply.action.tool, "args": dict(reply.action.args)}
    step["thought"] = reply.thought if style != "act" else ""
    step["predictions"] = reply.predictions if style == "preact" else []
    changes = []
    if previous and _confronted(state, previous) and (reply.compared or reply.reflection):
        changes.append(compared(run, previous, reply.matched, reply.reflection, reply.compared))
    plan = {"thought": step["thought"], "action": step["action"], "predictions": step["predictions"]}
    run.emit("predict", step=step["id"], **plan)
    return {"steps": [*changes, step], "room": room}


def compared(run: Run, step: Step, matched: int | None, reflection: str, told: bool = True) -> Step:
    """How a step's predictions fared. A number that names none of them is neither a hit nor a surprise."""
    known = told and (matched is None or 1 <= matched <= len(step["predictions"]))
    facts: dict[str, Any] = {"matched": matched if known else None, "surprise": matched is None if known else None}
    run.emit("reflect", step=step["id"], reflection=reflection, **facts)
    return Step(id=step["id"], matched=facts["matched"], surprise=facts["surprise"], reflection=reflection)


def _confronted(state: PreactState, previous: Step) -> bool:
    settings = state["settings"]
    return bool(previous["predictions"]) and settings["reflect"] == "inline" and settings["keep_predictions"] != 0


def _request(agent: Agent, state: PreactState, room: int | None) -> tuple[Request, int]:
    """The request, and the tokens that history takes up in it."""
    prompts, settings, steps, tools = agent.prompts, state["settings"], current_steps(state), offered(agent.env)
    fields = {"thought": schemas.REMARK} if settings["style"] != "act" else {}
    fields["action"] = schemas.action(tools)
    if settings["style"] == "preact":
        fields["predictions"] = schemas.PREDICTIONS
    compares = settings["style"] == "preact" and settings["reflect"] == "inline"
    described = ["comparison"] * compares + list(fields)
    example = _example(agent, [*fields, *["matched", "reflection"] * compares])
    if steps and _confronted(state, steps[-1]):
        fields = {**schemas.comparison(len(steps[-1]["predictions"])), **fields}

    listed = prompts("tools", tools=quoting.tools(tools))
    system = prompts("agent", tools=listed, fields="\n".join(prompts(f"field_{name}") for name in described))
    task = quoting.task(prompts, state["task"], state["trial"]["observation"], state["lessons"])
    window = agent.model._window or _UNKNOWN_WINDOW
    fixed = sum(map(estimate_tokens, (system, task, *(text for _, text in example))))
    free = max(_LEAST_ROOM, int(window * 0.85) - fixed)
    older, turns = history(prompts, settings, steps, min(free, room or free))
    messages = [("system", system), *example, ("user", paragraphs(task, older)), *turns]
    if steps and len(steps) + 1 == settings["max_steps"]:
        messages[-1] = ("user", paragraphs(messages[-1][1], prompts("last_step")))
    used = estimate_tokens(older) + sum(estimate_tokens(text) for _, text in turns)
    return Request("step", messages, schemas.record(**fields)), used


def _example(agent: Agent, keys: list[str]) -> list[tuple[str, str]]:
    """A small model needs one to query a database. A strong one would only pay for it, and copy its habits."""
    if not is_local(agent.model.name) or all(tool.name != "sql" for tool in agent.env.tools):
        return []
    advice = {name: agent.prompts(name) for name in ("after_observation", "after_error")}
    return quoting.example(agent.prompts("example_sql", **advice), keys)
