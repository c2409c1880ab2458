"""Asking a model until its reply can be read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..core.text import clip
from ..prompts import Prompts
from ..runtime.jobs import Job, Plan, do
from .model import Model, Request
from .replies import Unreadable
from .reply import Reply

T = TypeVar("T")

REASKS = 2


class Spent(Exception):
    """The budget does not allow the call."""


class Unanswered(Exception):
    """No reply could be read. The message says what was wrong with the last one."""


class TooLong(Unanswered):
    """The prompt does not fit the model's window."""


def ask(model: Model, request: Request, read: Callable[[Reply], T], prompts: Prompts) -> Plan[T]:
    """What `read` makes of the model's reply. An unreadable one is asked for again, saying what was wrong."""
    asking = request
    for _ in range(1 + REASKS):
        reply: Reply | None = yield from do(Job(request.kind, partial(model._send, asking), paid=True))
        if reply is None:
            raise Spent
        if reply.get("too_long"):
            raise TooLong(reply["problem"])
        try:
            if "problem" in reply:
                raise Unreadable(reply["problem"])
            return read(reply)
        except Unreadable as unreadable:
            problem = str(unreadable)
        said = ("assistant", clip(reply.get("text", ""), 600).strip() or "(nothing)")
        asking = replace(request, messages=[*request.messages, said, ("user", prompts("ask_again", problem=problem))])
    raise Unanswered(problem)
