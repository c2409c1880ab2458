"""AgentBench's database tasks."""

from .tasks import load

__all__ = ["load"]
