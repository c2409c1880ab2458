"""The view of an agent: each step's predictions beside what came, and the lessons between trials."""

from collections.abc import Mapping
from typing import Any

from ..core.records import Action
from ..core.step import Step, self_report
from .diagnostics import warnings_of
from .markup import Html, counted, figure, join, mark, tag, text
from .summary import card, ending, heading, pill, warning_list

_FATES = {
    False: ("good", "✓", "As predicted"),
    True: ("surprise", "!", "Surprise"),
    None: ("plain", "·", "Not compared"),
}
_APPROVALS = {"approve": "Approved by a person", "edit": "Edited by a person", "reject": "Rejected by a person"}


def agent_view(output: Mapping[str, Any], name: str, level: int) -> Html:
    steps: list[Step] = output["steps"]
    trials: dict[int, list[Step]] = {}
    for step in steps:
        trials.setdefault(step["trial"], []).append(step)
    figures = [
        ("Score", None if output["score"] is None else figure(output["score"])),
        ("Steps", f"{len(steps):,}"),
        ("Trials", len(trials) if len(trials) > 1 else None),
    ]
    missing = "There is none." if output["stop_reason"] else "Nothing yet."
    answer = tag("p.quiet", missing) if output["answer"] is None else text(output["answer"])
    given = output["forelook"].get("given_lessons", 0)
    lessons = dict(enumerate(output["lessons"][given:], 1))
    parts: list[object] = [
        card("Lesson from an earlier run", level + 1, text(lesson), kind="lesson")
        for lesson in output["lessons"][:given]
    ]
    for number, taken in trials.items():
        title = f"Trial {number}" if len(trials) > 1 or lessons else "Steps"
        parts += [tag(f"h{level + 1}.trial", title), [_step(step, name, level + 2) for step in taken]]
        if number in lessons:
            parts.append(card(f"Lesson from trial {number}", level + 2, text(lessons[number]), kind="lesson"))
    return tag(
        "div.agent",
        heading(output, level, "PreAct agent", ending(output), figures),
        warning_list(warnings_of(output), level + 1),
        tag("div.cards", card("Answer", level + 1, answer, kind="answer"), _overview(steps, name, level + 1)),
        parts,
    )


def _overview(steps: list[Step], name: str, level: int) -> Html | None:
    compared = [step["surprise"] for step in steps if step["surprise"] is not None]
    checked = [step["foreseen"] for step in steps if "foreseen" in step]
    reported = [report for report in map(self_report, steps) if report is not None]
    if not compared and not checked:
        return None
    tallies = {"named the kind of outcome, as checked by code": checked, "came true, by the model's own word": reported}
    cells = []
    for step in steps:
        kind, symbol, fate = _FATES[step["surprise"]]
        label = f"Step {step['id'] + 1}: {fate.lower()}"
        cells.append(tag(f"a.{kind}", symbol, href=f"#{name}-step-{step['id'] + 1}", title=label, aria_label=label))
    switch = tag(
        "label.switch", tag("input.only", type="checkbox"), f"Show only the {counted(sum(compared), 'surprise')}"
    )
    return card(
        "Predictions",
        level,
        [
            tag("p.verdict", tag("b", f"{sum(hits):,} of {len(hits):,}"), " ", tag("small", meaning))
            for meaning, hits in tallies.items()
            if hits
        ],
        tag("nav.strip", cells, aria_label="Steps"),
        any(compared) and switch,
    )


def _step(step: Step, name: str, level: int) -> Html:
    number, action, reward = step["id"] + 1, step["action"] and Action(**step["action"]), step.get("reward")
    notes = [
        "approval" in step and pill("plain", "✎", _APPROVALS[step["approval"]]),
        step.get("repeats", 1) > 1 and pill("warn", "↻", f"{step['repeats']} times in a row"),
        reward is not None and pill("plain", "◆", f"Reward {figure(reward)}"),
        step["surprise"] is not None and pill(*_FATES[step["surprise"]]),
        step.get("foreseen") is False and pill("plain", "≠", f"Checked: no prediction named “{step['outcome']}”"),
    ]
    predictions = [
        _prediction(prediction, at == step["matched"]) for at, prediction in enumerate(step["predictions"], 1)
    ]
    observation = step["observation"]
    came = tag("p.quiet", "Nothing yet.") if observation is None else text(observation, "code")
    answered = "answer" in step and not observation
    sides = [
        bool(predictions) and tag("div", tag("p.label", "Predicted"), tag("ol.predictions", predictions)),
        tag("div", tag("p.label", "What came"), came),
    ]
    return tag(
        f"article.card.step{'.surprising' * bool(step['surprise'])}",
        tag("div.bar", tag(f"h{level}", f"Step {number}"), tag("div.notes", notes)),
        bool(step["thought"]) and text(step["thought"], "thought"),
        tag("div.action", tag("b", action.tool), text(action.text, "code"))
        if action
        else tag("p", "No readable action."),
        not answered and tag("div.sides", sides),
        bool(step["reflection"]) and join([tag("p.label", "Reflection"), text(step["reflection"] or "")]),
        id=f"{name}-step-{number}",
    )


def _prediction(prediction: Mapping[str, str], true: bool) -> Html:
    return tag(
        "li.true" if true else "li",
        true and tag("span.came-true", mark("✓"), "Came true"),
        "outcome" in prediction and tag("small", prediction["outcome"]),
        tag("div", tag("i", "If "), prediction["if"], dir="auto"),
        bool(prediction["then"]) and tag("div", tag("i", "then "), prediction["then"], dir="auto"),
    )
