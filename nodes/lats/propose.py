"""One request to the proposer, whether it is a model or a function."""

from dataclasses import replace
from functools import partial
from typing import Any

from ...core.errors import ModelError
from ...core.limits import REPLY_CHARS
from ...core.records import Action, Attempt
from ...core.text import quoted, storable, to_json
from ...environments.arguments import BadAction, checked_action
from ...environments.base import Environment
from ...environments.stepping import FINISH, offered
from ...models import schemas
from ...models.ask import Spent, TooLong, Unanswered, ask
from ...models.model import Model, Request
from ...models.replies import Unreadable, read_action, read_candidates, read_predictions
from ...models.reply import Reply
from ...prompts import paragraphs, quoting
from ...runtime.jobs import Plan, use
from ...search.tree import Node, Tree
from ..run import Run
from .search import Search
from .state import LatsState

_SHORT_TASK = 500


def propose(
    search: Search, state: LatsState, tree: Tree, run: Run, parent: int | None, count: int, number: int
) -> Plan[list[Node] | None]:
    """Up to `count` candidates, or None if the budget did not allow asking."""
    attempt = search.attempt(state, tree, parent)
    if parent is not None:
        node = tree.nodes[parent]
        attempt = replace(attempt, score=node["score"], reason=node["reason"], predictions=node.get("predictions", []))
    if not isinstance(search.proposer, Model):
        read = partial(_from_function, search, count)
        return (yield from use("proposer", search.proposer, attempt, count, read=read))
    request = _request(search, state, attempt, count, number)
    try:
        return (yield from ask(search.proposer, request, partial(_from_model, search, count), search.prompts))
    except Spent:
        return None
    except Unanswered as problem:
        if isinstance(problem, TooLong) and parent is None:
            raise ModelError(f"{problem} Shorten the task, or use a model with a larger window.") from None
        run.warn(f"A request for candidates brought none that could be read. {problem}")
        return []


def _request(search: Search, state: LatsState, attempt: Attempt, count: int, number: int) -> Request:
    prompts, env = search.prompts, search.env
    tools = offered(env) if isinstance(env, Environment) else ()
    predict = state["settings"]["predict"] and env is not None
    form = prompts("form_action" if tools else "form_draft" if env is None else "form_step")
    system = paragraphs(
        prompts("propose", form=form),
        prompts("propose_apart") if count == 1 else "",
        prompts("form_predictions") if predict else "",
        prompts("tools", tools=quoting.tools(tools)) if tools else "",
    )
    review = parent = ""
    if attempt.score is not None:
        reason = attempt.reason and quoted("review", attempt.reason)
        review = prompts("review_draft" if env is None else "review", score=f"{attempt.score:.2g}", reason=reason)
    if attempt.steps and env is None:
        # A small model copies the earlier answer unless the task comes after it. A long task is not worth repeating.
        reminder = prompts("task", task=attempt.task) if len(attempt.task) <= _SHORT_TASK else ""
        parent = prompts("propose_from_draft", answer=quoted("answer", attempt.text), reminder=reminder, review=review)
    elif attempt.steps:
        parent = prompts("propose_from_path", path=quoting.path(attempt), review=review)
    user = paragraphs(
        quoting.task(prompts, attempt.task, state["root"]["observation"], attempt.lessons),
        parent,
        prompts("surprise", predictions=quoting.predictions(attempt.predictions)) if attempt.predictions else "",
        prompts("propose_list", count=count) if count > 1 else prompts("propose_one", number=number),
    )
    item = schemas.action(tools) if tools else schemas.TEXT
    if predict:
        item = schemas.record(action=item, predictions=schemas.PREDICTIONS)
    schema = schemas.record(candidates=schemas.several(item, count, count))
    return Request("candidates", [("system", system), ("user", user)], schema)


def _from_model(search: Search, count: int, reply: Reply) -> list[Node]:
    if reply["tool_calls"] and isinstance(search.env, Environment) and not reply["cut"]:
        values: list[Any] = reply["tool_calls"]
    else:
        values = read_candidates(reply["text"], cut=reply["cut"], single=count == 1)
    candidates, problem = [], None
    for value in values[:count]:
        try:
            candidates.append(candidate(search, value))
        except Unreadable as unreadable:
            problem = unreadable
    if problem and not candidates:
        raise problem
    return candidates


def _from_function(search: Search, count: int, values: Any) -> list[Node]:
    if not isinstance(values, list | tuple) or not all(isinstance(value, str | dict | Action) for value in values):
        raise TypeError("a list of strings")
    try:
        given = [candidate(search, value) for value in values if not isinstance(value, str) or value.strip()]
    except Unreadable as problem:
        raise TypeError(f"usable candidates ({problem})") from None
    wanted = set(list(dict.fromkeys(node["text"] for node in given))[:count])
    return [node for node in given if node["text"] in wanted]


def candidate(search: Search, value: Any) -> Node:
    """The fields of a node that a proposal decides."""
    node = Node()
    if isinstance(value, Action):
        value = {"tool": value.tool, "args": dict(value.args)}
    if search.env is not None and isinstance(value, dict) and "predictions" in value:
        node["predictions"] = read_predictions(value["predictions"])
        value = value.get("action", value)
    if isinstance(search.env, Environment):
        tools = offered(search.env)
        action = read_action(value, tools)
        try:
            action = checked_action(action, tools)
        except BadAction:
            bare = False  # Stepping turns it into an error observation, which the judge sees.
        else:
            bare = len(tools) == 2 and len(action.args) == 1 and action.tool != FINISH.name
        node["action"] = {"tool": action.tool, "args": dict(action.args)}
        value = action.text if bare else str(action)
    node["text"] = storable((value if isinstance(value, str) else to_json(value)).strip())
    if len(node["text"]) > REPLY_CHARS:
        raise Unreadable(f"A candidate is longer than the limit of {REPLY_CHARS:,} characters.")
    return node
