"""An earlier import path of `agentbench.household.load`."""

from ..agentbench.household import load

__all__ = ["load"]
