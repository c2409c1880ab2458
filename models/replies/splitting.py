"""Splitting a reply, less its reasoning, into JSON values and the prose around them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from .prose import check_surroundings, unwrapped
from .reasoning import end_of_blocks, end_of_unopened_block
from .syntax import Found, parse, parse_strict
from .values import CUT_OFF, Unreadable, check_size, lower_keys

_OPENING = re.compile(r"\{|(?<!\w)\[")
_PLAINLY_JSON = re.compile(r"""[\s\[]*+(?:\{\s*+)?["'“]|\[\s*+\{""")
_ENVELOPES = {"result", "response", "output", "evaluation", "verdict", "data", "json", "properties", "step"}


@dataclass
class SplitReply:
    """A reply's text, its outermost JSON values, and its prose, in which spaces stand in for those values."""

    text: str
    values: list[Found]
    prose: str
    cut: bool

    def holding(self, *keys: str) -> list[Found]:
        """The values with one of these keys. Any other value must be whole, since it might have had one."""
        held = [found for found in self.values if fields_of(found.value).keys() & keys]
        for found in self.values:
            lost_key = found.unclosed[0][1] if found.unclosed else None
            if found.fault and (found.fault != CUT_OFF or held != [found] or lost_key in (*keys, None)):
                raise Unreadable(found.fault)
        return held

    def only(self, values: Sequence[Found], *, is_action: bool = False) -> Found:
        """The first of these values, provided that the rest repeat it and that it is given as the answer."""
        found = values[0]
        if any(other.value != found.value or other.fault for other in values[1:]):
            raise Unreadable("Your reply held several different answers, so send only one JSON value.")
        if not self.prose.isspace():
            check_surroundings(self.prose[: found.start], self.prose[found.end :], cut=self.cut, is_action=is_action)
        return found

    def remarks(self, found: Found) -> str:
        """What was said around a value."""
        return "\n".join(side.strip() for side in unwrapped(self.text[: found.start], self.text[found.end :])).strip()

    def stands_apart(self, found: Found) -> bool:
        """Tell a value from a citation such as [1], or from a list in a line of code."""
        lead = self.text[max(0, found.start - 40) : found.start].rpartition("\n")[2]
        opens = _PLAINLY_JSON.match(self.text, found.start) and "=" not in lead
        ends_line = re.match(r"[ .。`\r]*+(?:\n|\Z|</)", self.text[found.end : found.end + 40])
        return bool(
            isinstance(found.value, dict) or opens or (ends_line and re.search(r"(?:^|[:：>]|\bis|\bare)[ `]*\Z", lead))
        )


def fields_of(value: object) -> dict[str, Any]:
    """An object with its keys in lower case, taken out of a list of one or an envelope such as {"result": ...}."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    fields = lower_keys(value) if isinstance(value, dict) else {}
    inner = next(iter(fields.values())) if len(fields) == 1 and fields.keys() <= _ENVELOPES else None
    return fields | lower_keys(inner) if isinstance(inner, dict) else fields


def split(text: str, *, cut: bool, prose_keys: Collection[str] = ()) -> SplitReply:
    check_size(text)
    # The usual reply, read quickly. A backslash may be LaTeX's rather than JSON's, which only `parse` looks into.
    if text.startswith("{") and "\\" not in text and (whole := parse_strict(text)):
        return SplitReply(text, [whole], " " * len(text), cut)
    start = end_of_blocks(text)
    reply = _find_values(text[start:], cut, prose_keys)
    if not start and (start := end_of_unopened_block(reply.prose)):
        reply = _find_values(reply.text[start:], cut, prose_keys)
    if not reply.text:
        raise Unreadable(CUT_OFF if cut else "Your reply held no answer, so send the JSON that was asked for.")
    return reply


def _find_values(text: str, cut: bool, prose_keys: Collection[str]) -> SplitReply:
    text = text.strip().removeprefix("\ufeff").lstrip()
    values, prose, at = [], list(text), 0
    while opening := _OPENING.search(text, at):
        found = parse(text, opening.start(), prose_keys)
        at, plainly_json = found.end, _PLAINLY_JSON.match(text, found.start, found.end)
        if plainly_json or found.fault in ("", CUT_OFF):
            values.append(found)
            if plainly_json or isinstance(found.value, dict):
                prose[found.start : at] = " " * (at - found.start)
    return SplitReply(text, values, "".join(prose), cut or any(found.fault == CUT_OFF for found in values))
