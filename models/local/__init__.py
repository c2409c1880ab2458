"""A small model served on loopback."""

from .server import LocalServer, calls_tools, check, serve

__all__ = ["LocalServer", "calls_tools", "check", "serve"]
