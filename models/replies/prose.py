"""What may stand around an answer: ordinary sentences that neither quote the answer nor take it back."""

import re

from .reasoning import THINKING
from .values import CUT_OFF, Unreadable


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.I | re.M)


_MARKUP = "Your reply held tags or markers around the answer, so send only the JSON."
_CODE = re.compile(r"(?ms:^ *+```.*?^ *+```)|(?<!`)`[^`\n]++`")
_WRAPPERS = re.compile(r"</?(?:tool_call|answer)>|\[TOOL_CALLS\]")
_EMOJI = "\U0001f300-\U0001faff\u2600-\u2767\u2b50\u2192"
# An ordinary line starts with a word, perhaps after a Markdown mark or a quote, or else it is a rule or a full stop.
_ORDINARY_LINE = re.compile(
    rf"""\s*+(?:(?:#++|[-*+•>]) ++)?[*_]{{0,3}}+["'“‘(（$]?(?!(?:BEGIN|END)[ _])[\w{_EMOJI}]"""
    r"|\s*+[.,;:!。，] ?(?![^\w\s])|(?:\s|[-*_=`]{2,}+|[>\"'.:]|:\))*+\Z(?<!->)"
)
# A marker is a name between two signs that ordinary punctuation has no use for.
_SIGN = r"""[^\w\s.,;:!?'"`*#$%/\\()=+&“”‘’…–—，。；：！？、（）-]"""
_MARKER = re.compile(rf"{_SIGN}{{1,3}}+/?[^\W\d][\w▁:=/\"' -]{{0,60}}+{_SIGN}{{1,3}}+")
_THINKING_LABEL = re.compile(rf"^[^\w\n]*+(?:\w++ )?({THINKING})(?: process)?[^\w\n:：]*+(?:[:：]|$)", re.I | re.M)
_ANSWER_LABEL = re.compile(r"^[#* ]*+(?:final )?(?:answer|response|action|output)[* ]*+(?:[:：]|$)", re.I | re.M)
_OBSERVATION = re.compile(
    r"(?im)^[#* ]*+(?:observation|(?:tool )?results?|tool output|观察)[ \d*]*+[:：]|<tool_call>\s*+\Z"
)
_COMMITS = re.compile(r"(?i)\b(?:let me|let['’]s|I['’]ll|I (?:will|need|should)|here(?: is|['’]s) my)\b(?! n[oe])")
_QUOTES = _any_of(
    r"\b(?:says?|said|wrote|writes|claims?|contains|reads|(?:ends|starts) with|example)(?: this| the following)?\W*+\Z",
    r"(?:e\.g\.|声称|写道|例如|\A\W*+(?:the )?candidate)\W*+\Z",
)
_SETS_ASIDE = _any_of(
    r"\b(?:I|we) (?:could(?! not)|might|considered|thought (?:of|about)|almost)\b",
    r"\b(?:I|we) (?:decided (?:against|not)|reject\w*|refuse)\b",
    r"\b(?:I|we)(?: will| would| must| should| shall| am|['’]\w++) (?:not(?! sure)|never)\b",
    r"\b(?:wo|would|must|should)n['’]t\b|\b(?:was (?:going|about) to|what if)\b|\b(?:maybe|perhaps):",
    r"(?:\b(?:do not|don['’]t|never|not to|not be) |(?<!I )\bwould )(?:run|do|send|execute)\b",
    r"\btempt(?:ed|ing)\b|\brejected(?: \w++)?:|\bbe (?:wrong|a mistake)|我不会|不要执行|不应该?执行|本来想",
    r"\b(?:first|initial) (?:guess|thought|instinct)|\b(?:one|bad|wrong|naive) (?:way|option|idea|approach)\b(?! to)",
)
_TAKES_BACK = _any_of(
    r"(?:^|[.!?] )[ *(]*+(?:(?:but|oh|actually),? )?(?:no(?= ?[,.!–—]| - )|nope|wait(?! for)|hm++|oops|correction)\b",
    r"\bon (?:second thoughts?|reflection)\b|\b(?:scratch|ignore|disregard|forget) (?:that|this|the above)\b",
    r"\b(?:never mind|take (?:that|it) back|changed my mind|too (?:harsh|generous|lenient))\b",
    r"\b(?:that|score)(?: is|['’]s| was| seems| would be) (?:wrong|unfair|too (?:high|low))|不对[，。]|等等[，。]|算了",
)
_REFUSAL = re.compile(
    r"\W*+(?:I(?:['’]m| am) (?:sorry|unable|not able)|sorry\b|I apologi[sz]e|as an AI"
    r"|I (?:can['’]?t|cannot|won['’]t|will not) (?:help|assist|provide|comply|do)|抱歉|对不起|我(?:无法|不能))",
    re.I,
)
# What follows an action must speak of it or to the reader, and hold no word of denial, contrast or risk.
_SIGNS_OFF = _any_of(
    r"\b(?:your?|know|hope\w*|thanks?|please|luck|regards|done|results?|once|wait\w*|running)\b|[希请您你这]",
    r"\A\W*+(?:this|that|it|the)\b(?!.*\bI\b)",
)
_OBJECTS = _any_of(
    r"\b(?:no|not|never|cannot|but|however|though|although|instead|rather|actually|against|too|better)\b|n['’]t|[不但别]",
    r"\b(?:would(?! you| like)|ask|first|before|bad|wrong|mistake|skip|hold off|reject\w*)\b",
    r"\b(?:risk|danger|unsafe|irreversibl|destr[ou]|wipe|erase|delete|empties|drops|loses)",
)
_COURTESY = _any_of(
    r"\b(?:if|whether) (?:you|this|that|it|there|anything)\b[^,.;]*+", r"(?:n['’]t|not) hesitate|to ask"
)


def is_refusal_text(text: str) -> bool:
    """Whether a text declines the task. An apology that leads into a question or into JSON does not."""
    return bool(_REFUSAL.match(text)) and not re.search(r"[{?？]", text)


def unwrapped(before: str, after: str) -> tuple[str, str]:
    """The text on each side of an answer, without the fence or the familiar tags that enclose the answer."""
    before, after = _WRAPPERS.sub("", before), _WRAPPERS.sub("", after)
    if not (before.rstrip().endswith("\n```") and before.count("```") % 2 == 0):  # That one closes an earlier block.
        before = re.sub(r"(?i)`(?:`` ?(?:json\w?|python|js|javascript|text)?\s*+)?\Z", "", before)
    return before, re.sub(r"\A(?:\s*+```++|`)", "", after)


def check_no_markup(prose: str) -> None:
    """Ask again about any tag or delimiter, unless it is in code or is named in the middle of a sentence."""
    prose = _CODE.sub("code", prose)
    marked = not all(_ORDINARY_LINE.match(line) for line in prose.split("\n"))
    for mark in _MARKER.finditer(prose):
        around = f"{prose[max(0, mark.start() - 2) : mark.start()]}\0{prose[mark.end() : mark.end() + 2]}"
        marked = marked or bool(re.search(r"[/|｜]", mark[0])) or not re.search(r"\w,? ?\0(?: ?\w|[.,:，。：])", around)
    if marked:
        raise Unreadable(_MARKUP)


def check_surroundings(before: str, after: str, *, cut: bool, is_action: bool = False) -> None:
    """Ask again unless what stands between `before` and `after` is plainly given as the answer."""
    if is_action and _OBSERVATION.search(f"{before}\n{after}"):
        raise Unreadable("Your reply went on past one action, so send only that action and wait for its result.")
    before, after = unwrapped(before, after)
    # A server may eat the marker that opens reasoning, so in a cut-off reply only what comes first is trusted.
    if cut and (lead := before.strip()) and (after.strip() or "\n" in lead or not lead.endswith((":", "："))):
        raise Unreadable(CUT_OFF)
    check_no_markup(before)
    check_no_markup(after)
    # An action has effects, so before one even a marker inside a sentence, or a picture, may open unknown reasoning.
    if is_action and (_MARKER.search(lead := _CODE.sub("code", before)) or re.search(rf"(?m)^\W?[{_EMOJI}]", lead)):
        raise Unreadable(_MARKUP)
    doubts = _is_in_passing(before, after) or _is_under_thinking(before, after) or _TAKES_BACK.search(after)
    if doubts or _is_set_aside(before, is_action) or (is_action and not _is_sign_off(after)):
        raise Unreadable("It was not clear that you meant this as your answer, so send only the JSON.")


def _is_in_passing(before: str, after: str) -> bool:
    """Whether the answer is quoted, or stands in the middle of a sentence."""
    left, right = before.rpartition("\n")[2].strip(" \t*"), after.partition("\n")[0].strip(" \t\r*")
    if left.startswith(">") or left.endswith(tuple("\"'“「(")) or right.lstrip(", ")[:1].islower():
        return True
    return left[-1:] not in ":：.。!！" and right not in ("", ".", "。")


def _is_under_thinking(before: str, after: str) -> bool:
    """Whether the answer is in a section such as "Thinking:", or a section with the real answer follows it."""
    *sections, last = _THINKING_LABEL.split(_ANSWER_LABEL.split(before)[-1])
    is_thinking = any(label.lower().startswith(("think", "scratch", "思考")) for label in sections[1::2])
    # "Thought: count them" and "Reasoning: it is fine" end before the answer, unless the answer is all they hold.
    is_thinking = is_thinking or (bool(sections) and not re.search(r"\w", last))
    return is_thinking or _ANSWER_LABEL.search(after) is not None


def _is_set_aside(before: str, is_action: bool) -> bool:
    """Whether the lead-in offers the answer as someone else's words, or as a mere possibility."""
    lead = before[-600:].rstrip(" \t*")
    last_sentence = re.split(r"[.!?]\s|[。！？\n]", lead.rstrip())[-1]
    introduces = last_sentence.rstrip("*").endswith((":", "：")) or not lead.endswith(("\n", ".", "。", "!"))
    if introduces and not _COMMITS.search(last_sentence) and _QUOTES.search(last_sentence):
        return True
    # "I could delete it, but I will look first" sets aside something else.
    scope = lead if is_action else last_sentence if introduces else ""
    return _SETS_ASIDE.search(_COMMITS.split(scope)[-1]) is not None


def _is_sign_off(after: str) -> bool:
    sentences = [each for each in re.split(r"[.!?]\s|[。！？\n]", after) if re.search(r"\w", each)]
    return all(_SIGNS_OFF.search(each) and not _OBJECTS.search(_COURTESY.sub("", each)) for each in sentences)
