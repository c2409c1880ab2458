"""The view of a search: its answer, whether searching helped, and the tree."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

from ..search.tree import Node, Tree, ranked
from .chart import Chart
from .diagnostics import best_of, tree_of, warnings_of
from .markup import Html, counted, figure, join, mark, tag, text
from .summary import card, ending, heading, pill, warning_list
from .tree import tree_view


def search_view(output: Mapping[str, Any], level: int) -> Html:
    nodes, ended = output["tree"], output["stop_reason"] is not None
    for at, node in enumerate(nodes):
        if node["id"] != at or not (node["parent"] is None or 0 <= node["parent"] < at):
            raise ValueError(f"candidate {at} is out of place in the tree")
    depth = max((node["depth"] for node in nodes), default=0)
    tree = tree_of(output)
    best = best_of(output, tree)
    answer = output["answer"] if ended or best is None else tree.answer(best)
    figures = [("Score", figure(output["score"]) if ended else None), ("Candidates", f"{len(nodes):,}")]
    shown = tag("p.quiet", "There is none." if ended else "Nothing yet.") if answer is None else text(answer)
    cards = [
        card("Answer" if ended else "Best so far", level + 1, shown, kind="answer"),
        best and card("Did the search help?", level + 1, _gain(tree, best, ended)),
        _progress(tree, level + 1),
    ]
    lessons = tag("ol.lessons", [tag("li", text(lesson)) for lesson in output.get("lessons", ())])
    return join(
        [
            heading(output, level, "LATS search", ending(output), [*figures, ("Depth", depth)]),
            warning_list(warnings_of(output), level + 1),
            tag("div.cards", cards),
            bool(nodes) and tree_view(tree, best, output["beam"], ended=ended, level=level + 1),
            bool(output.get("lessons")) and card("Lessons from failed rollouts", level + 1, lessons),
        ]
    )


def _scored(tree: Tree) -> list[Node]:
    return [node for node in tree.nodes if node["score"] is not None and node["status"] in ("scored", "solved")]


def _whole(tree: Tree) -> list[Node]:
    """The scored nodes whose scores can be compared: every draft, but only the ends of paths."""
    return [node for node in _scored(tree) if tree.is_answer(node)]


def _gain(tree: Tree, best: Node, ended: bool) -> Html:
    first = ranked(node for node in _scored(tree) if node["depth"] == 1)
    name = "Answer" if ended else "Best so far"
    if best["status"] == "solved":
        how = f"Candidate {best['id']}, at level {best['depth']}, passed the check."
        before = " Nothing at the first level did." if best["depth"] > 1 else ""
        return join([tag("p.verdict", pill("good", "✓", "Solved")), tag("p", how, before)])
    if best["score"] is None or not first:
        return tag("p.quiet", "There are no scores to compare.")
    deepest = max(node["depth"] for node in tree.nodes)
    if deepest == 1:
        mean = sum(node["score"] or 0 for node in first) / len(first)
        note = f"One level only: the pick against the mean of {counted(len(first), 'candidate')}."
        return _versus("A random pick", mean, name, best["score"], note)
    if tree.drafts:
        note = f"It comes from level {best['depth']} of {deepest}."
        return _versus("First level's best", first[0]["score"] or 0, name, best["score"], note)
    # Following the best-scored step at every level is what could be had without a search.
    greedy = first[0]
    while scored := [node for node in tree.children[greedy["id"]] if node["score"] is not None]:
        greedy = ranked(scored)[0]
    if tree.finished(greedy) and tree.finished(best):
        note = "The greedy path takes the best-scored step at every level."
        return _versus("Greedy path", greedy["score"] or 0, name, best["score"], note)
    if not tree.finished(best):
        return tag("p.quiet", "The path is unfinished, and steps at different levels cannot be compared.")
    note = f"Taking the best-scored step at every level ends unfinished, at level {greedy['depth']}."
    return join([tag("p.verdict", pill("good", "▲", "It went past the greedy path")), tag("p", note)])


def _versus(base_name: str, base: float, name: str, score: float, note: str) -> Html:
    gain = round(score - base, 2)
    return join(
        [
            tag(
                "div.versus",
                tag("div", tag("b", figure(base)), tag("span", base_name)),
                mark("→"),
                tag("div.winner", tag("b", figure(score)), tag("span", name)),
                pill("good", "▲", f"+{figure(gain)}") if gain > 0 else pill("warn", "=", "No gain"),
            ),
            tag("p.quiet", note),
        ]
    )


def _progress(tree: Tree, level: int) -> Html | None:
    whole = _whole(tree)
    if not whole:
        return None
    paid = any(node.get("calls") for node in whole)
    unit = "model calls" if paid else "candidates"
    points = sorted((node.get("calls", 0) if paid else node["id"] + 1, node["score"] or 0) for node in whole)
    spent = max(node.get("calls", 0) for node in tree.nodes) if paid else len(tree.nodes)
    chart = Chart(spent, {0: "0", 5: "5", 10: "10"})
    highest = dict(zip((x for x, _ in points), accumulate((y for _, y in points), max), strict=True))
    records = [now for before, now in pairwise([(0, -1.0), *highest.items()]) if now[1] > before[1]]
    # Thousands of dots would fall on each other: one for each spot is enough.
    spots = {(round(chart.across(x) / 2), round(y * 2)): (x, y) for x, y in points}
    marks = [chart.dot("faint", x, y, 2.5) for x, y in spots.values()]
    for (x, y), (next_x, next_y) in pairwise([*records, (spent, records[-1][1])]):
        marks += [chart.line("best", (x, y), (next_x, y)), chart.line("best", (next_x, y), (next_x, next_y))]
    marks += [chart.dot("best", x, y, 4) for x, y in (records if len(records) <= 12 else records[-1:])]
    told = ", ".join(f"{figure(y)} after {x:,}" for x, y in records[-5:])
    caption = f"{unit.capitalize()}. Each dot is {'a candidate' if tree.drafts else 'the end of a path'}."
    return card(f"Best score against {unit}", level, chart.draw(marks, caption, figure, f"Best score: {told} {unit}."))
