"""An app's own tools as an environment."""

from .environment import ToolLike, Tools, as_environment, named_tools

__all__ = ["ToolLike", "Tools", "as_environment", "named_tools"]
