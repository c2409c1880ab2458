"""reflect: write a lesson about each failed rollout, for later proposals and judgements to see."""

from ...core.text import one_line, quoted
from ...models.ask import Spent
from ...runtime.jobs import Plan, together
from ...search.tree import Tree
from ..lessons import write_lesson
from ..run import Run
from ..state import Update
from .search import Search
from .state import LatsState


def reflect(search: Search, state: LatsState, run: Run) -> Plan[Update]:
    tree = search.tree(state)
    run.reserved = search.calls_to_propose + search.calls_to_score  # A lesson is of no use if no candidate follows it.
    written = yield from together((end, _lesson(search, state, tree, end)) for end in state["failed"])
    for end, lesson in zip(state["failed"], written, strict=True):
        if lesson:
            run.emit("reflect", id=end, lesson=lesson)
    return {"lessons": [lesson for lesson in written if lesson], "failed": []}


def _lesson(search: Search, state: LatsState, tree: Tree, end: int) -> Plan[str | None]:
    node, attempt = tree.nodes[end], search.attempt(state, tree, end)
    score = "no score" if node["score"] is None else f"{node['score']:.2g}"
    if not search.models:
        return f"{one_line(' > '.join(attempt.steps), 300)} got {score}. {node['reason']}".strip()
    ending = search.prompts("review", score=score, reason=node["reason"] and quoted("review", node["reason"]))
    try:
        return (yield from write_lesson(search.models[0], search.prompts, attempt, ending))
    except Spent:
        return None
