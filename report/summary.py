"""The parts that every view has: its heading, its figures and its warnings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.text import one_line
from .markup import Html, counted, facts, mark, money, tag, text

_TITLE_CHARS = 160
_ENDINGS = {
    "solved": ("good", "✓", "Solved"),
    "good_enough": ("good", "✓", "Good enough"),
    "agreed": ("good", "✓", "Vote settled"),
    "finished": ("plain", "■", "Finished"),
    "depth": ("plain", "■", "Reached its depth"),
    "exhausted": ("plain", "■", "Nothing left to expand"),
    "max_steps": ("plain", "■", "Reached its step limit"),
    "budget": ("warn", "!", "Budget spent"),
    "stuck": ("bad", "✕", "Stuck"),
    None: ("warn", "…", "Not finished"),
}


def pill(kind: str, symbol: str, label: str) -> Html:
    return tag(f"span.pill.{kind}", mark(symbol), label)


def ending(output: Mapping[str, Any]) -> Html:
    reason = output["stop_reason"]
    return pill(*_ENDINGS.get(reason, ("plain", "■", reason)))


def heading(
    output: Mapping[str, Any], level: int, kind: str, status: Html | None, figures: Iterable[tuple[str, object]]
) -> Html:
    task, usage = output["forelook"]["task"], output["usage"]
    spent = [
        ("Model calls", f"{usage['calls']:,}"),
        ("Tokens", f"{usage['input_tokens'] + usage['output_tokens']:,}"),
        ("Cost", None if usage["cost"] is None else money(usage["cost"])),
    ]
    long = len(task) > _TITLE_CHARS or "\n" in task.strip()
    return tag(
        "header",
        tag("p.eyebrow", level == 1 and tag("b", "Forelook"), tag("span", kind), status),
        tag(f"h{level}.task", one_line(task, _TITLE_CHARS) or "No task yet", dir="auto"),
        long and tag("details.more", tag("summary", "The task as given"), text(task)),
        facts([*figures, *spent], "figures"),
    )


def card(title: str, level: int, *children: object, kind: str = "plain") -> Html:
    return tag(f"section.card.{kind}", tag(f"h{level}.label", title), *children)


def warning_list(warnings: Sequence[str], level: int) -> Html | None:
    if not warnings:
        return None
    return card(counted(len(warnings), "warning"), level, tag("ul", list(map(_warning, warnings))), kind="warnings")


def _warning(warning: str) -> Html:
    title, colon, rest = warning.partition(": ")
    return tag("li", [tag("b", title, colon), rest] if colon and len(title) < 80 else warning)
