"""The warnings of a run from its output alone, whether or not it has ended."""

from collections.abc import Mapping
from typing import Any

from ..nodes.lats.finish import UNFINISHED
from ..nodes.preact.diagnostics import diagnose as diagnose_agent
from ..search.diagnostics import diagnose as diagnose_search
from ..search.tree import Tree


def warnings_of(output: Mapping[str, Any]) -> list[str]:
    """A run that has ended carries its diagnostics. One that has not is diagnosed as it stands."""
    stored = list(output.get("warnings", ()))
    if output.get("stop_reason") is not None:
        return stored
    fresh = diagnose_agent(output["steps"], None) if "steps" in output else diagnose_search(tree_of(output))
    # A run that ended once and was continued still has the diagnostics of that end.
    titles = {warning.partition(":")[0] for warning in fresh}
    return [warning for warning in stored if warning.partition(":")[0] not in titles] + fresh


def tree_of(output: Mapping[str, Any]) -> Tree:
    nodes = output["tree"]
    deepest = max((node["depth"] for node in nodes), default=0)
    # An output does not hold the depth limit. The deepest steps count as ends only where the answer is such an end.
    short = output.get("stop_reason") is None or UNFINISHED in output["warnings"]
    short = short or any(node.get("done") for node in nodes)
    return Tree(nodes, deepest + short, output["forelook"].get("drafts", True))
