"""An app's own strategy, and its type-checked code, written with public names alone."""

from dataclasses import dataclass

import pytest

from forelook import Move, Size, Strategy, UsageError, create_lats, ranked
from support.graphs import letters, on


@dataclass(frozen=True)
class Restarts(Strategy):
    """Revise the best draft and take a fresh one, for some rounds."""

    rounds: int = 2

    def width(self):
        return 1

    def move(self, tree, memo):
        done = memo.get("done", 0)
        expand = {ranked(tree.nodes)[0]["id"]: 1, None: 2 + done} if done < self.rounds else {}
        return Move(expand, stop="rounds", memo={"done": done + 1})

    def size(self, drafts):
        return Size(1 + 2 * self.rounds, 1 + 4 * self.rounds)


def test_its_fields_are_settings_and_its_run_resumes(store):
    graph = create_lats(letters, lambda a: len(a.text), strategy=Restarts(), checkpointer=store)
    graph.invoke("t", on("t"), context={"rounds": 1}, interrupt_before=["prune"])
    output = graph.invoke(None, on("t"))
    assert [(node["text"], node["copies"]) for node in output["tree"]] == [("a", 2), ("aa", 1), ("b", 1)]
    assert (output["answer"], output["stop_reason"]) == ("aa", "rounds")
    settings = graph.get_context_jsonschema()["properties"]
    assert ("restarts" in settings["strategy"]["enum"], settings["rounds"]["type"]) == (True, "integer")
    assert graph.invoke("t", on("t"), context={"strategy": "beam"})["stop_reason"] == "depth"
    with pytest.raises(UsageError, match="rounds should be a valid integer"):
        graph.invoke("t", on("t"), context={"rounds": "many"})


@pytest.mark.parametrize(
    ("move", "cause"), [(None, "must return a Move"), (Move({9: 1}), "not the id"), (Move({0: 0}), "at least 1")]
)
def test_a_wrong_move_is_named(move, cause):
    class Wrong(Restarts):
        def move(self, tree, memo):
            return move

    with pytest.raises(UsageError, match=cause):
        create_lats(letters, lambda a: 5, strategy=Wrong()).invoke("t")
