"""AgentBench's operating-system tasks."""

from .tasks import load

__all__ = ["load"]
