"""Removing a model's reasoning, which is known by a marker that is named like thinking, in any style of bracket."""

import re

from .values import Unreadable, check_size

THINKING = r"think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratch[ _-]?pad|monologue|deliberation|思考|推理"
_BRACKET = r"""[^\w\s.,;:!?'"`*#$/\\(){}=+&“”‘’，。：（）-]"""
_NAME = rf"(?:[a-z]{{1,12}}[_:▁ -]){{0,3}}?(?P<name>{THINKING})(?:[_▁ -](?:process|block|start|begin|end))?"
_MARKER = rf"(?P<left>{_BRACKET}{{1,3}}?)(?P<slash>/?){_NAME}(?: \w++=\"[^\"\n]{{0,40}}\")?{_BRACKET}"
_MARKERS = re.compile(
    rf"{_MARKER}(?:(?<=[|｜])[>＞]|(?<=>)>{{1,2}}|(?<=\])\])?|(?P<fence>^ *+(?:```|~~~))", re.I | re.M
)
_CHANNEL = re.compile(rf"(?:<\|start\|>assistant)?<\|channel\|?> ?(?:{THINKING})\b")
_CHANNEL_END = re.compile(r"<channel\|>|<\|end\|>|(?=<\|channel\|>)")
_FINAL_CHANNEL = re.compile(r"\s*+(?:<\|start\|>assistant)?<\|channel\|>final.{0,40}?<\|message\|>")
_NEVER_ENDS = "Your reply ended while you were still reasoning, so think less and then answer."


def read_draft(text: str) -> str:
    """An ordinary reply exactly as written, less any reasoning and the line breaks that follow it."""
    check_size(text)
    start = end_of_blocks(text, keep_own_format=True) or end_of_unopened_block(text)
    draft = re.sub(r"\A(?:[ \t]*+[\r\n])++", "", text[start:]) if start else text
    if not draft.strip():
        raise Unreadable("Your reply held no answer, so send the answer itself.")
    return draft


def end_of_blocks(text: str, *, keep_own_format: bool = False) -> int:
    """Where the reasoning blocks that a text starts with end, or 0 if it starts with none."""
    end = 0
    while visible := re.compile(r"[^\s\ufeff]").search(text, end):
        if channel := _CHANNEL.match(text, visible.start()):
            closer = _CHANNEL_END.search(text, channel.end())
            closer = closer and (_FINAL_CHANNEL.match(text, closer.end()) or closer)
        elif (opener := _MARKERS.match(text, visible.start())) and opener["name"] and not _closes(opener):
            name = opener["name"].lower()
            later = (mark for mark in _MARKERS.finditer(text, opener.end()) if (mark["name"] or "").lower() == name)
            closer = next((mark for mark in later if _ends_block(opener, mark)), None)
            if keep_own_format and _is_own_format(opener, closer):
                break
        else:
            break
        if closer is None:
            raise Unreadable(_NEVER_ENDS)
        end = closer.end()
    return end


def end_of_unopened_block(text: str) -> int:
    """Where reasoning ends whose opening marker the server ate, or 0 if there is none."""
    fenced = False
    for mark in _MARKERS.finditer(text):
        fenced ^= bool(mark["fence"])
        if mark["name"] and not fenced and not _is_mentioned(mark):
            opened = not _closes(mark) or re.search(rf"<{mark['name']}[ >]", text[: mark.start()])
            return 0 if opened else mark.end()
    return 0


def _closes(mark: re.Match[str]) -> bool:
    return bool(mark["slash"] or re.search(r"(?i)(?<![a-z])end(?![a-z])", mark[0]))


def _ends_block(opener: re.Match[str], mark: re.Match[str]) -> bool:
    """A block ends at a closing marker that is not in quotes, or at a repeat of an opener such as |think|."""
    around = mark.string[mark.start() - 1] + mark.string[mark.end() : mark.end() + 1]
    is_repeat = mark[0] == opener[0] and mark[0][0] == mark[0][-1]
    is_mirrored = opener[0].startswith("<|") and not opener[0].endswith("|>") and mark[0].endswith("|>")
    return (_closes(mark) or is_repeat or is_mirrored) and around not in ('""', "''", "``")


def _is_own_format(opener: re.Match[str], closer: re.Match[str] | None) -> bool:
    """Whether a marker belongs to the answer, as in <analysis>...</analysis><answer>, or a title in brackets."""
    name = opener["name"].lower()
    if closer is None:
        is_title = " " in opener[0] or opener.string.startswith("(", opener.end()) or opener[0][0] in "_|@%~"
        return is_title or name in ("analysis", "reason")
    rest = closer.string[closer.end() : closer.end() + 2000].strip()
    has_sibling = re.search(r"(?m)^<\w", rest) is not None
    return (name in ("analysis", "reason") and not rest) or (
        name in ("analysis", "reason", "reasoning") and has_sibling
    )


def _is_mentioned(mark: re.Match[str]) -> bool:
    """Whether a marker stands in quotes or inside a sentence."""
    before = mark.string[max(0, mark.start() - 200) : mark.start()].rpartition("\n")[2].replace('\\"', "")
    after = mark.string[mark.end() : mark.end() + 2]
    in_quotes = before.count('"') % 2 or before.count("`") % 2 or before.count("“") > before.count("”")
    in_sentence = re.search(r"[^\s.!?。}\]] \Z", before) or re.match(r"[,.;)'，。]| [a-z]", after)
    return bool(in_quotes or in_sentence or (before[-1:].isalpha() and after[:1].isalpha() and not after[0].isupper()))
