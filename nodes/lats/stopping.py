"""The edge after prune: has the search found a solution, or reached its depth or its budget?"""

from typing import Literal

from ...core.budget import Meter
from ...core.limits import TREE_CHARS, TREE_NODES
from .purchases import affordable_purchases
from .search import Search
from .state import LatsState, is_solved, unscored


def after_prune(search: Search, state: LatsState) -> Literal["expand", "reflect", "finish"]:
    if reason_to_stop(search, state):
        return "finish"
    return "reflect" if state["failed"] else "expand"


def reason_to_stop(search: Search, state: LatsState) -> str | None:
    if is_solved(state):
        return "solved"
    if not state["frontier"] and not unscored(state):
        return state["strategy_stop"]  # Such as "depth": the strategy has nothing more to expand.
    if not _budget_allows_more(search, state):
        return "budget"
    return None


def _budget_allows_more(search: Search, state: LatsState) -> bool:
    meter = Meter(state["settings"], state["usage"], state["clock"]["seconds"], running=False)
    if meter.seconds_left() <= 0:
        return False
    if unscored(state):
        return meter.affordable() >= 1
    return not tree_is_full(state) and any(affordable_purchases(search, state, meter.affordable()))


def tree_is_full(state: LatsState) -> bool:
    return len(state["tree"]) >= TREE_NODES or state["characters"] >= TREE_CHARS
