"""An earlier import path of `agentbench.shell.load`."""

from ..agentbench.shell import load

__all__ = ["load"]
