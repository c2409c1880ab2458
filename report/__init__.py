"""A run or an evaluation as one HTML page."""

from .page import render_report

__all__ = ["render_report"]
