"""A person's turn between levels."""

from collections.abc import Mapping
from typing import Any

from langgraph.types import interrupt

from ...judges.base import is_score
from ...models.replies import Unreadable
from ...runtime.jobs import Plan
from ...search.tree import Node
from ..run import Run
from .expand import child_of
from .propose import candidate
from .score import Level
from .search import Search
from .state import LatsState

_HOW = 'Resume with true, or with {"drop": [ID], "rescore": {ID: SCORE}, "add": [TEXT or {"text", "parent", "score"}]}.'


class _Mistake(Exception):
    pass


def review(search: Search, state: LatsState, run: Run) -> Plan[Level]:
    """Pause, and return the level as the person edited it. An edit that makes no sense is asked for again."""
    nodes = [state["tree"][node] for node in state["level"]]
    question = {"kind": "review", "candidates": nodes, "how": _HOW}
    while True:
        try:
            edited = _edited(search, state, nodes, interrupt(question))
            break
        except (_Mistake, Unreadable) as mistake:
            question = {**question, "error": str(mistake)}
    level = Level(search, state, run, edited)
    yield from level.assess()
    return level


def _edited(search: Search, state: LatsState, nodes: list[Node], edits: Any) -> list[Node]:
    if edits is True or edits == "continue":
        return nodes
    shapes = {"drop": list, "rescore": Mapping, "add": list}
    if not isinstance(edits, Mapping) or not all(isinstance(edits[key], shapes.get(key, ())) for key in edits):
        raise _Mistake(_HOW)
    by_id = {str(node["id"]): Node(**node) for node in nodes}
    for given in (*edits.get("drop", ()), *edits.get("rescore", ())):
        if str(given) not in by_id:
            raise _Mistake(f"{given!r} is not a candidate of this level. These are: {', '.join(by_id)}.")
    for given, score in edits.get("rescore", {}).items():
        by_id[str(given)].update({**_scored(score), "status": "scored"})
    for given in edits.get("drop", ()):
        by_id[str(given)].update({"status": "dropped", "by_person": True})

    added = []
    parents = list(dict.fromkeys(node["parent"] for node in nodes))
    for index, given in enumerate(edits.get("add", ())):
        fields = given if isinstance(given, Mapping) else {"text": given}
        if not isinstance(fields.get("text"), str) or not fields["text"].strip():
            raise _Mistake("A candidate to add needs a text.")
        if (parent := fields.get("parent", parents[0])) not in parents:
            raise _Mistake(f"{parent!r} is not a parent of this level. These are: {parents}.")
        node: Node = {**candidate(search, fields["text"]), "by_person": True}
        node.update(_scored(fields["score"]) if "score" in fields else {})
        added.append(child_of(None if parent is None else state["tree"][int(parent)], len(state["tree"]) + index, node))
    return [*by_id.values(), *added]


def _scored(score: Any) -> Node:
    if not is_score(score):
        raise _Mistake(f"A score is a number from 0 to 10, not {score!r}.")
    return Node(score=float(score), reason="A person gave this score.", by_person=True)
