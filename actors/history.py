"""The steps of a trial as messages that fit a model's window.

Steps change their form a block at a time, so that most prompts begin as the one before did and prefix caches hit.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..core.step import Step, action_text
from ..core.text import clip, one_line, quoted, to_json
from ..models.reply import estimate_tokens
from ..prompts import Prompts, paragraphs, quoting

_BLOCK = 16
_SHORT_SHARE = 0.25


def history(
    prompts: Prompts, settings: Mapping[str, Any], steps: list[Step], room: int
) -> tuple[str, list[tuple[str, str]]]:
    """A text about the older steps, and a pair of turns for each newer one, within about `room` tokens."""
    pairs: list[tuple[str, str]] = []
    used = 0
    for index in reversed(range(len(steps))):
        before = _Same(steps[index - 1] if index else None)
        keep = settings["keep_predictions"]
        remembered = bool(steps[index]["predictions"]) and (keep is None or len(steps) - index <= keep)
        pair, tokens = _turns(prompts, _Same(steps[index]), before, settings["reflect"], remembered, room)
        used += tokens
        if pairs and used > room:
            break
        pairs.append(pair)
    pairs.reverse()

    older: list[str] = []
    if len(pairs) < len(steps):
        pairs = pairs[len(pairs) - _kept_whole(pairs, len(steps), room) :]
        older = _shortened(steps[: len(steps) - len(pairs)], int(room * _SHORT_SHARE))
    # Clients spend time on each message, so a long history goes as one text.
    merged = max(0, min(len(pairs) - 1, (len(steps) // _BLOCK - 1) * _BLOCK - (len(steps) - len(pairs))))
    older += [f"{said}\n{seen}" for said, seen in pairs[:merged]]
    turns = [turn for said, seen in pairs[merged:] for turn in (("assistant", said), ("user", seen))]
    return prompts("earlier_steps", steps="\n".join(older)) if older else "", turns


def _kept_whole(fitting: list[tuple[str, str]], total: int, room: int) -> int:
    kept, left = 0, room * (1 - _SHORT_SHARE)
    for said, seen in reversed(fitting):
        left -= estimate_tokens(said) + estimate_tokens(seen)
        if kept and left < 0:
            break
        kept += 1
    block = min(_BLOCK, 1 << max(0, kept.bit_length() - 2))
    return kept - (kept - total) % block


def _shortened(steps: list[Step], room: int) -> list[str]:
    lines = []
    for step in reversed(steps):
        line = f"{one_line(action_text(step), 120)} -> {one_line(step['observation'] or '', 120)}"
        if (room := room - estimate_tokens(line)) < 0:
            break
        lines.append(line)
    note = [f"[{len(steps) - len(lines)} steps left out]"] * (len(lines) < len(steps))
    return [quoted("observation", "\n".join([*note, *reversed(lines)]))]


class _Same:
    """A step as a cache's key. Records are replaced and never changed, so the same object reads the same."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def __hash__(self) -> int:
        return id(self.step)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.step is other.step


@lru_cache(maxsize=1024)
def _turns(
    prompts: Prompts, this: _Same, before: _Same, reflect: str, remembered: bool, room: int
) -> tuple[tuple[str, str], int]:
    """What the model said at a step and what it then saw, and their tokens. Every later step needs them again."""
    said = _said(this.step, before.step if reflect == "inline" else None, remembered)
    seen = _seen(prompts, this.step, reflect, remembered, room)
    return (said, seen), estimate_tokens(said) + estimate_tokens(seen)


def _said(step: Step, before: Step | None, remembered: bool) -> str:
    """A step in the form in which the model is asked to write one."""
    fields: dict[str, Any] = {}
    if before and before["surprise"] is not None:
        fields = {"matched": before["matched"], "reflection": before["reflection"] or ""}
    fields |= {"thought": step["thought"]} if step["thought"] else {}
    fields |= {"action": step["action"]}
    fields |= {"predictions": step["predictions"]} if remembered else {}
    return clip(to_json(fields), 8000)


def _seen(prompts: Prompts, step: Step, reflect: str, remembered: bool, room: int) -> str:
    seen = clip(step["observation"] or "", max(200, room))
    if step.get("approval") == "reject":
        return seen  # A person's reason is to be heeded, so it is not marked as data.
    seen = quoted("observation", seen)
    if reflect == "model" and step["reflection"]:
        seen = paragraphs(seen, quoted("reflection", step["reflection"]))
    elif reflect == "inline" and remembered:
        seen = paragraphs(prompts("confront", predictions=quoting.predictions(step["predictions"])), seen)
    return paragraphs(seen, _advice(prompts, step))


def _advice(prompts: Prompts, step: Step) -> str:
    """Small models do what the last line says. Without one they repeat their query instead of finishing."""
    if step["action"] is None:
        return ""
    if step["repeats"] > 1:
        return prompts("repeating")
    return prompts("after_error" if (step["observation"] or "").startswith("Error:") else "after_observation")
