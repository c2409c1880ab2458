"""expand: buy candidates for each parent in the frontier, as many as the budget can also score."""

from collections.abc import Iterator

from ...core.limits import TREE_NODES
from ...core.text import similarity
from ...runtime.jobs import Plan, together
from ...search.tree import Node
from ..run import Run
from ..state import Update
from .propose import propose
from .search import Search
from .state import LatsState, Order


def expand(search: Search, state: LatsState, run: Run) -> Plan[Update]:
    tree = search.tree(state)
    owed = sum(tree.nodes[node]["status"] == "waiting" for node in state["level"]) * search.calls_to_score
    asks = list(_affordable(search, state, run.affordable_at_start - owed))
    run.reserved = owed + sum(count for _, count, _ in asks) * search.calls_to_score
    replies = yield from together(
        (f"{order['parent']}-{number}", propose(search, state, tree, run, order["parent"], count, number))
        for order, count, number in asks
    )

    next_id = len(tree.nodes)
    changes: list[Node] = []
    frontier = []
    for order in state["frontier"]:
        answered = [
            (ask[1], got) for ask, got in zip(asks, replies, strict=True) if ask[0] is order and got is not None
        ]
        bought = sum(count for count, _ in answered)
        if bought < order["count"]:
            frontier.append(
                Order(parent=order["parent"], count=order["count"] - bought, bought=order["bought"] + bought)
            )
        if not answered:
            continue
        parent = None if order["parent"] is None else tree.nodes[order["parent"]]
        earlier = [Node(**node) for node in tree.children[order["parent"]]] if order["bought"] else []
        new = _distinct([node for _, got in answered for node in got], earlier, state["settings"]["drop_similar"])
        changes += [Node(id=node["id"], copies=node["copies"]) for node in earlier]
        changes += [Node(id=parent["id"], expanded=True)] if parent else []
        changes += [child_of(parent, next_id + index, node) for index, node in enumerate(new)]
        next_id += len(new)
        depth, text = (parent["depth"], parent["text"]) if parent else (0, "")
        run.emit("expand", depth=depth, parent=order["parent"], parent_len=len(text), candidates=len(new))
    return {
        "tree": changes,
        "frontier": frontier,
        "level": [*state["level"], *range(len(tree.nodes), next_id)],
        "characters": state["characters"] + sum(len(node.get("text", "")) for node in changes),
    }


def child_of(parent: Node | None, id: int, candidate: Node) -> Node:
    place = Node(id=id, parent=parent["id"] if parent else None, depth=parent["depth"] + 1 if parent else 1)
    return {**place, "score": None, "reason": "", "status": "new", "copies": 1, **candidate}


def _affordable(search: Search, state: LatsState, calls: float) -> Iterator[tuple[Order, int, int]]:
    """One request to the proposer at a time: its order, how many candidates it asks for, and the first one's number."""
    room = TREE_NODES - len(state["tree"])
    samples, proposing, scoring = search.samples(state["settings"]), search.calls_to_propose, search.calls_to_score
    for order in state["frontier"]:
        for offset in range(order["count"] if samples else 1):
            if room <= 0 or (calls < proposing + scoring and proposing + scoring):
                return
            count = 1 if samples else order["count"]
            if proposing and calls < proposing + count * scoring:
                count = int((calls - proposing) // scoring)
            calls, room = calls - proposing - count * scoring, room - count
            yield order, count, order["bought"] + offset + 1


def _distinct(candidates: list[Node], siblings: list[Node], threshold: float | None) -> list[Node]:
    """The candidates that repeat no sibling. A repeat is counted in that sibling's `copies`."""
    by_text = {node["text"]: node for node in siblings}
    new = []
    for candidate in candidates:
        twin = by_text.get(text := candidate["text"])
        if twin is None and threshold is not None:
            twin = next((node for other, node in by_text.items() if similarity(text, other) >= threshold), None)
        if twin is None:
            new.append(by_text.setdefault(text, {**candidate, "copies": 1}))
        else:
            twin["copies"] += 1
    return new
