"""The warnings of a run from its output alone, whether or not it has ended."""

from collections.abc import Mapping
from typing import Any

from ..candidates.base import PathKind
from ..nodes.preact.diagnostics import diagnose as diagnose_agent
from ..search.diagnostics import diagnose as diagnose_search
from ..search.tree import Node, PathTree, Tree


def warnings_of(output: Mapping[str, Any]) -> list[str]:
    """A run that has ended carries its diagnostics. One that has not is diagnosed as it stands."""
    stored = list(output.get("warnings", ()))
    if output.get("stop_reason") is not None:
        return stored
    if "steps" in output:
        fresh = diagnose_agent(output["steps"], None)
    else:
        fresh = diagnose_search(tree := tree_of(output), best_of(output, tree))
    # A run that ended once and was continued still has the diagnostics of that end.
    titles = {warning.partition(":")[0] for warning in fresh}
    return [warning for warning in stored if warning.partition(":")[0] not in titles] + fresh


def tree_of(output: Mapping[str, Any]) -> Tree:
    nodes = output["tree"]
    deepest = max((node["depth"] for node in nodes), default=0)
    # An output does not hold the depth limit. The deepest steps count as ends only where the answer is such an end.
    short = output.get("stop_reason") is None or PathKind.UNFINISHED in output["warnings"]
    short = short or any(node.get("done") for node in nodes)
    return (Tree if output["forelook"].get("drafts", True) else PathTree)(nodes, deepest + short)


def best_of(output: Mapping[str, Any], tree: Tree) -> Node | None:
    """The node that the search picked. Format 1 did not record it, and nor has a search that is in its first level."""
    return tree.best() if output.get("best") is None else tree.nodes[output["best"]]
