"""Replies that are one JSON value, or one note."""

import re
from typing import Any

from .prose import check_no_markup, is_refusal_text
from .splitting import SplitReply, fields_of, split
from .syntax import parse
from .values import CUT_OFF, Unreadable, plain, words

_NOTE_KEYS = ("reflection", "lesson")


def sole_object(reply: SplitReply, *keys: str) -> dict[str, Any]:
    """The one complete object that holds one of these keys, with its keys in lower case. Empty if there is none."""
    held = reply.holding(*keys)
    if held and reply.only(held).fault:
        raise Unreadable(CUT_OFF)
    return fields_of(held[0].value) if held else {}


def read_object(text: str, *, cut: bool = False, key: str) -> dict[str, Any]:
    """The one complete object that holds `key`, with its own keys in lower case."""
    if not (fields := sole_object(split(text, cut=cut), key.lower())):
        raise Unreadable(f'Your reply held no JSON object with "{key}", so send that object and nothing else.')
    return dict(plain(fields, exact=False))


def read_json(text: str, *, cut: bool = False) -> Any:
    """The one JSON value that a reply gives. A string, a number, a boolean or null must be the whole reply."""
    reply = split(text, cut=cut)
    bare = re.sub(r"\A```(?:json)?|```\Z", "", reply.text).strip()
    if not (whole := parse(bare)).fault and whole.end == len(bare) and not (cut and bare[-1].isdigit()):
        return plain(whole.value)
    reply.holding()
    if not (values := list(filter(reply.stands_apart, reply.values))):
        raise Unreadable(CUT_OFF if cut else "Your reply held no JSON value, so send one and nothing else.")
    return plain(reply.only(values).value)


def read_note(text: str, *, cut: bool = False) -> str:
    """A lesson, given as {"reflection": ...}, {"lesson": ...} or plain text."""
    reply = split(text, cut=cut, prose_keys=_NOTE_KEYS)
    if fields := sole_object(reply, *_NOTE_KEYS):
        note = "\n".join(dict.fromkeys(filter(None, (words(fields.get(key)) for key in _NOTE_KEYS))))
    elif reply.cut or reply.text.count("```") % 2 or reply.text.endswith((",", "，", ":", "：")):
        raise Unreadable(CUT_OFF)
    else:
        check_no_markup(reply.prose)
        only_json = not re.search(r"\w", reply.prose.replace("```json", ""))
        note = "" if only_json or (is_refusal_text(reply.text) and len(reply.text) < 80) else words(reply.text)
    if not re.search(r"\w", note):
        raise Unreadable("Your reply held no lesson, so say in a few sentences what to do differently.")
    return note
