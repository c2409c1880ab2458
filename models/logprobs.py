"""The expected value of a 0-10 score, from the probabilities of the token that wrote it."""

import math
import re
from itertools import accumulate
from typing import Any

_DIGITS = r"""\s*[:：]\s*["'*]*\s*(?P<score>10|\d)(?!\d|[.,]\d)"""
# Other strings are matched whole, so that a score that is mentioned inside one is passed over.
_IN_JSON = re.compile(rf'''"score"{_DIGITS}"?|"(?:[^"\\]|\\.)*+"|(?P<open>[{{\[])|(?P<close>[}}\]])''', re.I | re.S)
_IN_PROSE = re.compile(rf"""^[\s*#{{"']*score["'*]*{_DIGITS}""", re.I | re.M)
_WHOLE = {str(number): number for number in range(11)}


def expected_score(logprobs: Any) -> list[float] | None:
    """The score as written and its weighted mean, or None where the server's logprobs do not show them."""
    try:
        tokens = logprobs["content"]
        found = _own_score("".join(token["token"] for token in tokens))
        ends = accumulate(len(token["token"]) for token in tokens)
        at = next(index for index, end in enumerate(ends) if end > found.start("score"))
        chances = _chances(tokens[at])
        if 1 in chances and 10 not in chances:
            ten = _share_of_ten(tokens[at:], chances)
            chances[10], chances[1] = chances[1] * ten, chances[1] * (1 - ten)
        if not chances.get(int(found["score"])):
            return None
        mean = sum(score * chance for score, chance in chances.items()) / sum(chances.values())
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None
    return [float(found["score"]), round(mean, 4)] if 0 <= mean <= 10 else None


def _own_score(text: str) -> re.Match[str]:
    """The last `score` key of an outermost object, or else the last line that begins with that label."""
    depth, own = 0, []
    for found in _IN_JSON.finditer(text):
        depth = max(0, depth + bool(found["open"]) - bool(found["close"]))
        own += [found] * bool(found["score"] and depth == 1)
    return (own or list(_IN_PROSE.finditer(text)))[-1]


def _chances(token: dict[str, Any]) -> dict[int, float]:
    chances: dict[int, float] = {}
    for other in token["top_logprobs"]:
        if (score := _WHOLE.get(other["token"].strip(' \n"'))) is not None:
            chances[score] = chances.get(score, 0.0) + math.exp(other["logprob"])
    return chances


def _share_of_ten(tokens: list[dict[str, Any]], chances: dict[int, float]) -> float:
    """Many tokenizers write 10 as "1" and "0". How much of the chance of "1" belongs to 10?"""
    if tokens[0]["token"].strip() == "1":
        if len(tokens) == 1:
            return 0.0
        return _chances(tokens[1]).get(0, float(tokens[1]["token"].startswith("0")))
    # What would have followed is unknown: side with the end of the scale that the other scores are near.
    return float(sum((score - 5.5) * chance for score, chance in chances.items() if score != 1) > 0)
