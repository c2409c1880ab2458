"""A small model served on loopback."""

from .server import LocalServer, check, serve

__all__ = ["LocalServer", "check", "serve"]
