"""Reading what a model replied. Each reader is a pure function that raises `Unreadable` rather than guess."""

from .actions import read_action, read_native_call
from .calls import holds_a_call
from .candidates import read_candidates
from .objects import read_json, read_note, read_object
from .prose import is_refusal_text
from .reasoning import read_draft
from .scores import read_score
from .steps import StepReply, read_comparison, read_predictions, read_step, with_notes
from .values import Unreadable

__all__ = [
    "StepReply",
    "Unreadable",
    "holds_a_call",
    "is_refusal_text",
    "read_action",
    "read_candidates",
    "read_comparison",
    "read_draft",
    "read_json",
    "read_native_call",
    "read_note",
    "read_object",
    "read_predictions",
    "read_score",
    "read_step",
    "with_notes",
]
