"""An app's own tools as an environment."""

from .environment import Tools, named_tools
from .tool import ToolLike

__all__ = ["ToolLike", "Tools", "named_tools"]
