"""score: step, verify and judge the new candidates. The free checks come first, and may end the search unpaid."""

from statistics import fmean
from typing import Any

from ...core.records import Action
from ...environments.base import Environment
from ...environments.stepping import take
from ...environments.steps import Steps
from ...judges.base import Ruling, Scene
from ...judges.close_calls import close_calls
from ...models.ask import Spent
from ...runtime.jobs import Plan, together, truth, use
from ...search.tree import Node
from ..run import Run
from ..state import Update
from .search import Search, snapshot_at
from .state import LatsState


def score(search: Search, state: LatsState, run: Run) -> Plan[Update]:
    level = Level(search, state, run, [state["tree"][node] for node in state["level"]])
    yield from level.assess()
    return level.update()


class Level:
    """Working copies of some nodes, inside a working copy of the state."""

    def __init__(self, search: Search, state: LatsState, run: Run, nodes: list[Node]) -> None:
        self.search, self.run, self._stored = search, run, state
        self.nodes = [Node(**node) for node in nodes]
        self.state: LatsState = {**state, "tree": list(state["tree"]), "snapshots": list(state["snapshots"])}
        for node in self.nodes:
            self.state["tree"][node["id"] : node["id"] + 1] = [node]
        if isinstance(search.env, Environment):
            self.state["snapshots"] += [{"id": at} for at in range(len(state["snapshots"]), len(self.state["tree"]))]
        self.tree = search.tree(self.state)
        self.strategy = search.strategy(state["settings"])

    def _with(self, *statuses: str) -> list[Node]:
        return [node for node in self.nodes if node["status"] in statuses]

    def assess(self) -> Plan[None]:
        fresh = self._with("new", "waiting")
        yield from together((node["id"], self._check(node)) for node in self._with("new"))
        if self._with("solved"):
            for node in self._with("waiting"):
                node["status"] = "skipped"
        self._find_equal_states()
        judged = [node for node in self._with("waiting") if "same_as" not in node]
        yield from together((node["id"], self._judge(node)) for node in judged)
        yield from self._rejudge([node for node in judged if node["status"] == "scored"])
        for node in fresh:
            if "same_as" in node and (first := self.tree.nodes[node["same_as"]])["status"] != "waiting":
                node.update({"score": first["score"], "reason": first["reason"], "status": first["status"]})
            node["calls"] = self.run.meter.usage["calls"]
            if node["status"] not in ("new", "waiting", "skipped"):
                facts = {"id": node["id"], "score": node["score"], "reason": node["reason"], "status": node["status"]}
                self.run.emit("score", depth=node["depth"] - 1, **facts)

    def _check(self, node: Node) -> Plan[None]:
        """Take the candidate's step, and put it to the app's hard rules and its own test."""
        env, verify = self.search.env, self.search.verify
        if isinstance(env, Environment):
            try:
                outcome, answer = yield from take(
                    env, snapshot_at(self.state, node["parent"]), Action(**node["action"])
                )
            except Spent:
                return
            assert outcome is not None, "an environment that can branch is safe to repeat"
            self.state["snapshots"][node["id"]] = {"id": node["id"], "snapshot": outcome.snapshot}
            node.update({"observation": outcome.observation, "reward": outcome.reward, "done": outcome.done})
            if answer is not None:
                node["answer"] = answer
            elif outcome.key is not None:
                node["key"] = outcome.key
        attempt = self.search.attempt(self.state, self.tree, node["id"])
        if isinstance(env, Steps) and env.finished:
            node["done"] = yield from use("finished", env.finished, attempt, read=truth)
        if isinstance(env, Steps) and env.key:
            key = yield from use("key", env.key, attempt, read=lambda key: None if key is None else str(key))
            node.update({} if key is None else {"key": key})
        if self.search.judge and (broken := (yield from self.search.judge.veto(attempt))):
            node.update({"score": 0.0, "reason": broken, "status": "vetoed"})
            return
        if verify:
            node["verified"] = yield from use("verify", verify, attempt, read=truth)
        reward = node.get("reward") if node.get("done") else None
        if reward is not None and node["score"] is None:
            node.update({"score": round(reward * 10, 10), "reason": "The environment's reward."})
        if node.get("verified", reward == 1):
            node["status"] = "solved"
        elif node["score"] is not None:
            node["status"] = "scored"
        elif self.search.judge is None or (self.strategy.independent and not self.tree.finished(node)):
            node["status"] = "skipped"
        else:
            node["status"] = "waiting"

    def _find_equal_states(self) -> None:
        keyed = [node for node in self._with("waiting") if "key" in node]
        first: dict[tuple[str, bool], int] = {}
        for node in self.tree.nodes if keyed else ():
            if "key" in node and node["status"] in ("waiting", "scored"):
                first.setdefault((node["key"], node.get("done", False)), node["id"])
        for node in keyed:
            if (same := first[node["key"], node.get("done", False)]) != node["id"]:
                node["same_as"] = same

    def _ruling(self, node: Node) -> Plan[Ruling | None]:
        assert self.search.judge is not None
        paid_for = node.get("votes", ()) if node["status"] == "waiting" else ()
        scene = Scene(self.search.prompts, self.tree.drafts, self.state["root"]["observation"], paid_for)
        try:
            return (yield from self.search.judge.rule(self.search.attempt(self.state, self.tree, node["id"]), scene))
        except Spent:
            return None

    def _judge(self, node: Node) -> Plan[None]:
        if (ruling := (yield from self._ruling(node))) is None:
            return
        node["status"] = "waiting" if not ruling.complete else "unscored" if ruling.score is None else "scored"
        node.update({"score": ruling.score, "reason": ruling.reason})
        if ruling.votes:
            node["votes"] = ruling.votes

    def _rejudge(self, nodes: list[Node]) -> Plan[None]:
        for extra in range(self.state["settings"]["rejudge"] if nodes else 0):
            scores = {node["id"]: node["score"] or 0.0 for node in nodes}
            close = close_calls(scores, self.strategy.keeps(self.tree, nodes[0]["depth"]), extra)
            if not close:
                return
            rulings = yield from together((at, self._ruling(self.tree.nodes[at])) for at in close)
            for at, ruling in zip(close, rulings, strict=True):
                if ruling and ruling.score is not None:
                    node = self.tree.nodes[at]
                    node["scores"] = [*node.get("scores", [scores[at]]), ruling.score]
                    node["score"] = fmean(node["scores"])

    def update(self) -> Update:
        """Only what changed, since each write is stored."""
        stored = self._stored["tree"]
        changes: list[dict[str, Any]] = []
        for node in self.nodes:
            old = stored[node["id"]] if node["id"] < len(stored) else {}
            if changed := {key: value for key, value in node.items() if old.get(key, ...) != value}:
                changes.append({"id": node["id"], **changed})
        if not isinstance(self.search.env, Environment):
            return {"tree": changes}
        return {"tree": changes, "snapshots": [self.state["snapshots"][change["id"]] for change in changes]}
