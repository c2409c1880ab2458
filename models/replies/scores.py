"""A judge's score: one statement of it, on the scale that was asked for, with no other score beside it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .prose import check_surroundings
from .splitting import SplitReply, fields_of, split
from .values import CUT_OFF, Number, Unreadable, first, words

_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "justification", "feedback", "理由", "原因")
_SYNONYMS = ("rating", "评分", "得分", "分数", "打分")
# One character for one, so that positions hold.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("−*`\u3000\xa0\r", "-     ")
_ENGLISH = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMERALS = {name: n for names in (_ENGLISH, "零一二三四五六七八九十") for n, name in enumerate(names)}

_GAP = r"[ \t]{0,8}+"
_NUMBER = (
    r"(?:-?(?:[0-9]{1,20}+(?:\.[0-9]++|,[0-9]{1,2}+)?+|\.[0-9]++)"
    rf"|[负零一二两三四五六七八九十百点]{{1,6}}+|\b(?:{'|'.join(_ENGLISH)}|hundred)\b)"
)
_UNIT = rf"(?:{_GAP}(?:分|points?\b))?+"
_VALUE = re.compile(
    rf"(?<![0-9a-z./])(?P<number>{_NUMBER}){_UNIT}"
    rf"(?:{_GAP}[(,]?{_GAP}(?:/|(?:out )?of|满分|max)[ 为是:]{{0,4}}(?P<top>{_NUMBER}){_UNIT}\)?)?+",
    re.I,
)
# After a score its clause ends, and nothing follows that would make it a range, a sum or a count.
_ENDING = re.compile(
    r"[ \t\"'”_\]]{0,8}+(?:\Z|\n|</|[。!]|\.(?![0-9.])|(?:because|since|as|for|due|overall|on a)\b"
    rf"|[-–—,;:(|]{_GAP}(?!(?:or|to|maybe|perhaps|possibly|out|of|if|but maybe)\b|[或到至]|{_NUMBER})[^\W\d])",
    re.I,
)
# The judge's own statement: "So the final score is 8", "I would give this plan an 8".
_FILLER = (
    r"(?:(?:so|thus|therefore|and|the|my|its|final|overall|total|verdict)\b[ :]*+|我的|最终|综合|总体|因此|所以|总)*+"
)
_I_GIVE = r"(?:I(?:['’]d| would| will|['’]ll)? (?:give|rate|score|assign|award)(?: \w++){0,4}|我?[给打]它?)"
_LINK = r"""["'”_ ]*+(?:is|of|would be|[为是])?[\s:=>"'“_\[]*+(?:[-–—] )?(?:an? )?"""
# Words and labels that present a bare number as a score: "more like 6", "Overall: 5".
_HINT = re.compile(
    r"\b(?:an?|maybe|perhaps|say|give|make it|(?:it|that|down|up) to|more like|go with|deserves|actually)[ ,]++\Z"
    r"|(?:^|[:\]|])[ \[\"]*+\Z|\b(?:overall|final)\b[\w ]{0,12}\Z|[给打改]为?\Z",
    re.I,
)
_TOP = rf"(?<![0-9.])(?!-)({_NUMBER})"
_WAYS_TO_NAME_A_SCALE = (
    rf"\b(?:scale|rated|scored|graded)\b[a-z :(]{{1,16}}{_NUMBER} ?(?:\(\w++\) )?(?:to|[-–]) ?{_TOP}",  # scale 1-5
    rf"{_TOP}(?:[- ](?:point|star))? (?:rating )?scale\b",  # a 5-point scale
    rf"{_TOP} being (?:the )?(?:best|highest|top|max|perfect|excellent)",
    rf"(?:[(,]|where|with) ?{_TOP} ?(?:is|=|as) ?(?:the )?(?:best|highest|top|max|perfect|excellent)",
    rf"(?:[(,]{_GAP}max(?:imum)?|max(?:imum)? (?:score|rating))(?: of| is|[.:])?{_GAP}{_TOP}(?! \w)",  # (max 5)
    rf"(?:^|[(,.]|scored|rated|graded){_GAP}out of (?:a possible )?{_TOP}(?! (?!points|stars)\w)",  # rated out of 5
    rf"满分[为是: ]{{0,2}}{_TOP}|{_TOP}分制",
)
_SPEAKS_OF_A_SCALE = re.compile(r"(?i)[0-9/分]|scale|rated|scored|graded|being|best|high|top|max|perf|excel|of|stars")
"""A quick test that spares most reasons the slow ones."""
_TOP_OF_SCALE = re.compile("|".join(_WAYS_TO_NAME_A_SCALE), re.I | re.M)
# Keys beside the score are compared without their generic words, so "maxScore" and "max_points" are both "max".
_GENERIC = re.compile(r"score|rating|grade|points?|marks?|possible|[\W_]")
_SCALE_KEY = re.compile(r"max(?:imum)?|outof|maxvalue|scale(?:max|top)?|range|best|highest|denominator|满分")
_FINAL_KEY = re.compile(r"(?:final|overall|total|adjusted|revised|corrected|updated|actual|new|最终|总分)*+")


def read_score(
    text: str, *, cut: bool = False, low: float = 0, high: float = 10, key: str = "score"
) -> tuple[float, str]:
    """The score from `low` to `high`, never clamped or rescaled, and the reason given for it."""
    reply = split(text, cut=cut, prose_keys=_REASON_KEYS)
    names = (key.lower(), *(_SYNONYMS if key == "score" else ()))
    wanted = f'so send one JSON object whose "{key}" is a single number from {low:g} to {high:g}.'
    prose = "" if reply.prose.isspace() else reply.prose.translate(_NARROW)
    stated = list(_in_prose(prose, names, low, high))
    scores = {_score(value, high) for value, _ in stated}
    fields: dict[str, Any] = {}
    if held := reply.holding(*names):
        fields = fields_of(reply.only(held).value)
        score, reason = _alone(first(fields, *names), high), words(first(fields, *_REASON_KEYS))
        reason = reason or words(reply.remarks(held[0]))
        scores |= {_alone(value, high) for value in _under(_FINAL_KEY, fields)} - {None}
    elif own := [(value, start) for value, start in stated if start is not None]:
        score, reason = _score(own[0][0], high), _reason_around(reply, *own[0])
    else:
        raise Unreadable(CUT_OFF if reply.cut else f"Your reply gave no clear {key} of your own, {wanted}")
    is_fraction = score is not None and (low, high) == (0, 10) and 0 < score < 1
    if score is None or is_fraction or set(_tops(f"{prose}\n{reason}".translate(_NARROW), fields, score)) - {high}:
        raise Unreadable(f"Your {key} was on another scale or was not one number, {wanted}")
    if scores - {score}:
        raise Unreadable(f"Your reply gave more than one {key}, {wanted}")
    if not low <= score <= high:
        raise Unreadable(f"Your {key} of {score:g} is out of range, {wanted}")
    return score, reason


def _in_prose(
    prose: str, names: tuple[str, ...], low: float, high: float
) -> Iterator[tuple[re.Match[str], int | None]]:
    """Each number that may be a score. If it is plainly the judge's own, the start of its clause comes with it."""
    if not prose:
        return
    label = rf"(?<![a-z/])(?:{'|'.join(map(re.escape, names))})(?: ?\([^()\n]{{1,20}}\))?{_LINK}"
    labelled = re.compile(rf"{label}\Z", re.I)
    own = re.compile(rf"[\s#_<\"'-]*+{_FILLER}(?:{_I_GIVE} *+|(?:{_I_GIVE} )?{label})", re.I)
    for value in _VALUE.finditer(prose):
        before = prose[max(0, value.start() - 80) : value.start()]
        if before[-1:] in "\n" and prose.startswith((". ", ") "), value.end()):
            continue  # The number of a list item.
        ends, has_label = _ENDING.match(prose, value.end()), labelled.search(before)
        if not (ends or has_label):
            continue
        line = re.split(r"[\n。;!?]|\.\s", before[: has_label.start()] if has_label else before)[-1]
        clause = line.rpartition(",")[2] + (has_label[0] if has_label else "")
        is_first = value.start() < 80 and not before.strip(" \n\"'_[")
        is_alone = is_first and (value["top"] or re.match(r"[ \"'_\].。]*+(?:\n|\Z)", prose[value.end() :]))
        if ends and (is_alone or own.fullmatch(clause)):
            yield value, value.start() - len(clause.lstrip())
        elif has_label or _number(value["top"]) == high or (_HINT.search(line) and _is_within(value, low, high)):
            yield value, None


def _is_within(value: re.Match[str], low: float, high: float) -> bool:
    """Whether a number could be a score. "One" is more often a pronoun."""
    number = _number(value["number"])
    return number is not None and low <= number <= high and value["number"].lower() != "one"


def _reason_around(reply: SplitReply, value: re.Match[str], start: int) -> str:
    """The rest of a reply whose score is in prose, once that is seen to leave the score standing."""
    before, after = reply.text[:start], reply.text[value.end() :]
    if reply.cut and not re.search(r"\n|[.。] ", after):
        raise Unreadable(CUT_OFF)
    # The rest of the score's sentence is its reason, which must not look like a mention in passing.
    rest = re.sub(r"\A[ *\"'”_\]]*+(?:</\w++>)?", "", reply.prose[value.end() :])
    rest = f"\nIt is {rest}" if re.match(r"[^\n.。]", rest) else rest.lstrip(".。")
    check_surroundings(reply.prose[:start].rstrip("*"), f"\n{rest}", cut=reply.cut)
    own_line = not re.search(r"\w", before.rpartition("\n")[2] + re.sub(r"</\w++>", "", after.partition("\n")[0]))
    text = before.rpartition("\n")[0] + "\n" + after.partition("\n")[2] if own_line else reply.text
    return words(re.sub(rf"(?i)\A[\s*#]*+(?:{'|'.join(_REASON_KEYS)})\**+[:：]\**+", "", text))


def _tops(text: str, fields: Mapping[str, Any], score: float) -> Iterator[float | None]:
    """The top of each scale that is named in the text, or under a key such as "max_points"."""
    text = text if _SPEAKS_OF_A_SCALE.search(text) else ""
    yield from (_number(found[found.lastindex or 0]) for found in _TOP_OF_SCALE.finditer(text))
    for value in _VALUE.finditer(text):
        is_rating = (stars := text.startswith(" stars", value.end())) or _ENDING.match(text, value.end())
        if is_rating and (value["top"] or stars) and _number(value["number"]) == score:
            yield _number(value["top"])
    ranges = re.findall(r"(?i)(?:score|rating|分|[0-9]\s) ?\(([01] ?(?:-|–|to) ?[0-9]++|out of \w++)\)", text)
    for named in [*ranges, *_under(_SCALE_KEY, fields)]:
        yield _number(["", *re.findall(_NUMBER, str(named).replace("-", " "))][-1])


def _under(keys: re.Pattern[str], fields: Mapping[str, Any]) -> list[Any]:
    """The values whose keys match, once words such as "score" and "points" are taken out of the keys."""
    return [value for key, value in fields.items() if keys.fullmatch(_GENERIC.sub("", key)) and value is not None]


def _alone(value: object, high: float) -> float | None:
    if isinstance(value, Number) and "/" not in value:
        return float(value) + 0.0
    found = _VALUE.fullmatch(value.translate(_NARROW).strip()) if isinstance(value, str) else None
    return _score(found, high) if found else None


def _score(value: re.Match[str], high: float) -> float | None:
    return _number(value["number"]) if not value["top"] or _number(value["top"]) == high else None


def _number(written: str | None) -> float | None:
    """The value of digits, or of an English or Chinese word for a number up to ten."""
    try:
        return float(_NUMERALS.get((written or "").lower(), (written or "").replace(",", "."))) + 0.0
    except ValueError:
        return None
