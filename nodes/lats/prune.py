"""prune: ask the strategy for the next frontier, and end the search when depth, budget or a solution says so."""

from typing import Literal

from ...core.limits import TREE_CHARS, TREE_NODES
from ...runtime.jobs import Plan
from ..run import Run
from ..state import Update
from .review import review
from .search import Search
from .state import LatsState, Order


def prune(search: Search, state: LatsState, run: Run) -> Plan[Update]:
    statuses = {state["tree"][node]["status"] for node in state["level"]}
    waiting = bool(statuses & {"new", "waiting"})
    complete = not waiting and not state["frontier"]
    update: Update = {"tree": []}
    if complete and state["settings"]["review"] and state["level"] and "solved" not in statuses:
        level = yield from review(search, state, run)
        state, update = level.state, level.update()
        statuses = {node["status"] for node in level.nodes}
        waiting = bool(statuses & {"new", "waiting"})
        complete = not waiting
        update["level"] = [node["id"] for node in level.nodes]

    strategy, tree = search.strategy(state["settings"]), search.tree(state)
    frontier, stop = state["frontier"], None
    if "solved" in statuses:
        stop = "solved"
    elif complete:
        move = strategy.move(tree, state["memo"])
        frontier = [Order(parent=parent, count=count, bought=0) for parent, count in move.expand.items()]
        update |= {"tree": update["tree"] + move.changes, "memo": dict(move.memo), "failed": move.failed}
        update |= {"frontier": frontier, "level": []}
        stop = None if frontier else move.stop
    if not stop and not waiting and (len(tree.nodes) >= TREE_NODES or state["characters"] >= TREE_CHARS):
        run.warn(
            f"The tree reached its limit of {TREE_NODES:,} nodes or {TREE_CHARS:,} characters, so the search ended."
        )
        stop = "budget"
    needed = 1 if waiting else search.calls_to_propose + search.calls_to_score
    if not stop and (run.meter.seconds_left() <= 0 or (search.models and run.meter.affordable() < needed)):
        stop = "budget"

    beam = strategy.beam(tree)
    run.emit("prune", beam=beam, frontier=[order["parent"] for order in frontier], stop_reason=stop)
    return {**update, "beam": beam, "stop_reason": stop}


def after_prune(state: LatsState) -> Literal["expand", "reflect", "finish"]:
    return "finish" if state["stop_reason"] else "reflect" if state["failed"] else "expand"
