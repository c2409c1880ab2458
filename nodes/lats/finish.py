"""finish: pick the answer, and say what speaks against it."""

from collections.abc import Iterator

from ...search.diagnostics import diagnose
from ...search.tree import Node, Tree
from ..lifecycle import closing
from ..run import Run
from ..state import Update
from .search import Search
from .state import LatsState

UNFINISHED = "The answer is an unfinished path: none reached its end."


def finish(search: Search, state: LatsState, run: Run) -> Update:
    tree = search.tree(state)
    best = tree.best()
    findings = [*_caveats(state, tree, best), *diagnose(tree)]
    return closing(state, run, tree.answer(best) if best else None, best["score"] if best else None, findings)


def _caveats(state: LatsState, tree: Tree, best: Node | None) -> Iterator[str]:
    if unscored := [node for node in tree.nodes if node["status"] == "unscored"]:
        why = unscored[0]["reason"]
        yield f"{len(unscored)} of {len(tree.nodes)} candidates could not be judged and are unscored. {why}".strip()
    scored = [node for node in tree.nodes if node["status"] == "scored"]
    if short := [(n, vote) for n in scored for vote in n.get("votes", ()) if vote["model"] and vote["score"] is None]:
        which = ", the answer among them" if any(node is best for node, _ in short) else ""
        count, absent = len({node["id"] for node, _ in short}), short[0][1]["judge"]
        yield f"{count} of {len(tree.nodes)} candidates{which} lack a vote: {absent} could not judge."
    if waiting := sum(node["status"] in ("new", "waiting") for node in tree.nodes):
        yield f"The budget ran out with {waiting} of {len(tree.nodes)} candidates unscored. Continue the run with more."
    if best is None and tree.nodes:
        yield "There is no answer: every candidate was vetoed or dropped."
    elif best is None and state["stop_reason"] == "budget":
        yield "There is no answer: the budget is too small to buy and score one candidate."
    elif best is None:
        yield "There is no answer: the proposer gave no candidate."
    elif best["status"] != "solved" and not tree.drafts and not tree.finished(best):
        yield UNFINISHED
    elif best.get("verified") is False:
        yield "No candidate passed verify. The answer is only the best-scored one."
