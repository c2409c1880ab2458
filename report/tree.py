"""A tree's nodes as a flat outline that reads without a script. tree.js draws the tree from it."""

from collections.abc import Collection, Iterator

from ..core.text import one_line
from ..search.tree import Node, Tree
from .markup import Html, facts, figure, mark, tag, text

_INDENTS = 6
_SET_ASIDE = {"vetoed": "Vetoed", "dropped": "Dropped"}
_NO_SCORE = {"new": "Waiting", "waiting": "Waiting", "unscored": "Unscored", "skipped": "Not judged"}


def tree_view(tree: Tree, best: Node | None, beam: Collection[int], *, ended: bool, level: int) -> Html:
    path = {node["id"] for node in tree.path(best["id"])} if best else set()
    held = set(beam)

    def role(node: Node) -> tuple[str, str, str]:
        if node is best:
            return "win.final", "★", "Answer" if ended else "Best so far"
        if node["id"] in path:
            return "win", "★", "Winning path"
        if node["status"] in _SET_ASIDE:
            return "pruned", "⊘", _SET_ASIDE[node["status"]]
        if node["id"] in held:
            return "kept.beam", "◆", "Beam"
        if node.get("expanded") or tree.children[node["id"]]:
            return "kept", "◇", "Expanded"
        if node["status"] in _NO_SCORE:
            return "pruned", "○", _NO_SCORE[node["status"]]
        return ("pruned", "✕", "Pruned") if ended else ("pruned", "○", "Not expanded")

    legend = [
        tag("li.win", mark("★"), "Winning path"),
        tag("li.kept", mark("◆"), "Beam", mark("◇"), "Expanded"),
        tag("li.pruned", [mark("✕"), "Pruned"] if ended else [mark("○"), "Not expanded"]),
    ]
    return tag(
        "section.card.tree",
        tag("div.bar", tag(f"h{level}.label", "Search tree"), tag("ul.legend", legend)),
        tag("div.outline", [_node(node, *role(node), level + 1) for node in _depth_first(tree)]),
        data_drafts=int(tree.drafts),
    )


def _depth_first(tree: Tree) -> Iterator[Node]:
    stack = tree.children[None][::-1]
    while stack:
        yield (node := stack.pop())
        stack += reversed(tree.children[node["id"]])


def _node(node: Node, kind: str, symbol: str, role: str, level: int) -> Html:
    face = tag(
        "summary",
        tag("span.score", figure(node["score"])),
        tag("span.role", mark(symbol), role, " ", tag("span.id", f"#{node['id']}")),
        tag("span.start", one_line(node["text"], 120), dir="auto"),
    )
    return tag(
        f"details.node.{kind}.indent-{min(int(node['depth']) - 1, _INDENTS)}",
        face,
        tag("div.body", _body(node, level)),
        data_id=node["id"],
        data_parent=node["parent"],
        data_score=node["score"],
    )


def _body(node: Node, level: int) -> list[object]:
    def part(title: str, *content: Html) -> list[Html]:
        return [tag(f"h{level}.label", title), *content]

    votes = [
        tag("li", tag("b", f"{figure(vote['score'])} from {vote['judge']}"), text(vote["reason"]))
        for vote in node.get("votes", ())
    ]
    predictions = [tag("li", f"If {one['if']}, then {one['then']}") for one in node.get("predictions", ())]
    return [
        text(node["text"], "candidate"),
        bool(node["reason"]) and not votes and part("Reason for the score", text(node["reason"])),
        "check" in node and "by_check" not in node and part("What the check said", text(node["check"]["reason"])),
        bool(votes) and part("The panel", tag("ul.votes", votes)),
        bool(predictions) and part("Predictions", tag("ol", predictions)),
        "observation" in node and part("Observation", text(node["observation"], "code")),
        facts(
            [
                ("Level", node["depth"]),
                ("Parent", None if node["parent"] is None else f"#{node['parent']}"),
                ("Scores", ", ".join(map(figure, node["scores"])) if "scores" in node else None),
                ("Verify", {True: "passed", False: "failed", None: None}[node.get("verified")]),
                ("Votes for", node.get("ballot")),
                ("Cut off", "by the reply limit" if "cut" in node else None),
                ("Reward", node.get("reward")),
                ("Times proposed", node["copies"] if node.get("copies", 1) > 1 else None),
                ("Same state as", f"#{node['same_as']}" if "same_as" in node else None),
                ("Visits", node.get("visits")),
                ("Mean value", figure(node["value"]) if "value" in node else None),
                ("Calls by then", node.get("calls") or None),
                ("Edited", "by a person" if node.get("by_person") else None),
            ]
        ),
    ]
