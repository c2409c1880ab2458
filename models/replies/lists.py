"""A numbered or bulleted list of candidates, written instead of JSON."""

import re

from .prose import check_no_markup, check_surroundings, is_refusal_text
from .reasoning import THINKING
from .splitting import SplitReply
from .values import CUT_OFF, Unreadable

WANTED = 'so send one JSON object whose "candidates" is a list of them.'
ITEM = re.compile(r"^(?:(?P<number>\d{1,3})(?:[.)](?=\s|\Z)|[、．）])|(?![-* ]{5,}+$)[-*•](?=\s|\Z))", re.M)
_SIGN_OFF = re.compile(r"\n(?:let me know|(?:I )?hope|feel free|would you|enjoy|希望|以上).*+\Z", re.I)
_NOT_AN_OFFER = re.compile(
    rf"\b(?:I need|I['’]d need|tell me|please|clarify)\b|请|^\W?[#* ]*+(?:{THINKING})", re.I | re.M
)


def listed(reply: SplitReply, single: bool) -> list[str]:
    """The finished items of a reply that is one list, with at most a lead-in and a sign-off."""
    marks, fences, at = [], 0, 0
    for mark in ITEM.finditer(reply.prose):
        fences, at = fences + reply.prose.count("```", at, mark.start()), mark.start()
        marks += [] if fences % 2 else [mark]
    intro = reply.text[: marks[0].start()] if marks else ""
    if not marks or is_refusal_text(intro) or _NOT_AN_OFFER.search(intro):
        raise Unreadable(CUT_OFF if reply.cut else f"Your reply held no list of candidates, {WANTED}")
    cut = reply.cut or reply.prose.count("```") % 2 == 1
    check_surroundings(intro, "", cut=cut)
    ends = [*(mark.start() for mark in marks[1:]), len(reply.text)]
    *earlier, last = items = [reply.text[mark.end() : end].strip() for mark, end in zip(marks, ends, strict=True)]
    if single and earlier:
        raise Unreadable(f"Your reply was a list of points where one whole candidate was asked for, {WANTED}")
    if 2 * sum(item.rstrip("*").endswith(("?", "？")) for item in items) > len(items):
        raise Unreadable(f"Your reply asked questions, which nobody can answer here, {WANTED}")
    if cut:
        items = earlier
    else:
        check_no_markup(reply.prose)
        stops_short = earlier and re.search(r"[\w,，]\Z", last) and all(item[-1:] in ".!。！" for item in earlier)
        items = earlier if stops_short and "\n" not in last else [*earlier, _SIGN_OFF.sub("", last).rstrip()]
    numbers = [mark["number"] and int(mark["number"]) for mark in marks]
    # A line that is neither indented nor code could be a heading or a remark, as well as part of its item.
    loose = any(re.search(r"\n[^\s`]", re.sub(r"(?s)```.*?```", "", item)) for item in items)
    is_indented_list = not earlier and re.search(r"\n ++(?:\d++[.)]|[-*•]) ", last)
    if loose or is_indented_list or (any(numbers) and numbers != [*range(1, len(marks) + 1)]):
        raise Unreadable(f"Your list could not be split with certainty, {WANTED}")
    return items
