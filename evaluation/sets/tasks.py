"""An earlier import path of `tasks.loading.load`."""

from ..tasks.loading import load

__all__ = ["load"]
