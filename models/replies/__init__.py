"""Reading what a model replied. Each reader is a pure function that raises `Unreadable` rather than guess.

docs/reference/prompts.md has the rules that a user needs. These are the finer ones:

Reasoning is a block at the start whose marker is named like thinking, in any style of bracket, or everything before a
closing marker whose opener the server removed. In a draft, `<analysis>`, `<reasoning>` or `<reason>` stays if sibling
tags follow it. An answer under a "Thinking:" heading is not read. A tag is harmless in code, in the middle of a
sentence or inside a JSON string.

JSON may have any letter case in its keys, curly quotes, raw newlines in strings, and Python's `True` and `None`. A
reason or a thought may hold unescaped pairs of quotes. A backslash that starts no escape is kept. The finished part of
a cut-off reply is read only if the reply starts with it. If the server reports no cut, plain text shows one only by an
open fence, or by a last list item that lacks the full stop which the others have.

A list of nothing but blanks is unreadable, and so is a plain list that is mostly questions. Texts that differ in an
indent are not repeats. If one candidate was asked for, the keys `candidate` and `answer` serve too, and a numbered list
is not split. Scores for separate parts, given in prose, are unreadable.

An action's arguments may be an object, its JSON text, or a bare value for a tool with one argument. An agent's number
for a text argument stays as written, so `3.10` is not `3.1`. Only a plain sign-off may follow an action. A `matched`
other than 1 to 3, null or false counts as not given.
"""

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
