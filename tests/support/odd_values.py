"""Tests of odd threads and values, which every store must pass. A test module imports them beside its `store`."""

import math
import uuid
from fractions import Fraction

import pytest

from forelook import Beam, Environment, ModelError, Outcome, UsageError, Verdict, create_lats, create_preact
from forelook.testing import ScriptedModel
from support.graphs import answer, both_ways, invoke, letters, on, use


class Keeps(Environment):
    """Its first step leaves the given snapshot, and each step reports the snapshot that it was handed."""

    can_branch = True

    def __init__(self, snapshot, reward=None):
        self.snapshot, self.reward = snapshot, reward

    def reset(self, task):
        return Outcome("ready")

    def step(self, snapshot, action):
        return Outcome(ascii(snapshot)[:100], self.snapshot, reward=self.reward)


def nested(levels):
    value = 1
    for _ in range(levels):
        value = [value]
    return value


def two_steps(env, store):
    replies = [use("act", action="a"), use("act", action="b"), answer("done")]
    return create_preact(ScriptedModel(replies), env, checkpointer=store)


def new_thread():
    return on(uuid.uuid4().hex)


class OddValues:
    @both_ways
    @pytest.mark.parametrize("kind", ["uuid", "int", "zero"])
    def test_a_thread_that_is_not_text_is_the_same_thread_as_its_text(self, store, way, kind):
        thread = {"uuid": uuid.uuid4(), "int": uuid.uuid4().int, "zero": 0}[kind]
        judge = ScriptedModel([{"score": 4}, {"score": 6}, RuntimeError("down"), {"score": 5}])
        graph = create_lats(letters, judge, strategy=Beam(1), concurrency=1, checkpointer=store)
        with pytest.raises(ModelError):
            invoke(way, graph, {"task": "t"}, on(thread))
        assert (invoke(way, graph, None, on(thread))["answer"], len(judge.prompts)) == ("b", 4)
        graph.update_state(on(thread), {"lessons": ["x"]})
        assert graph.get_state(on(thread)).values == graph.get_state(on(str(thread))).values
        assert len(list(graph.get_state_history(on(thread)))) == len(list(store.list(on(thread)))) > 1
        store.delete_thread(thread)
        assert store.get_tuple(on(thread)) is None

    def test_half_a_surrogate_pair_is_refused_as_a_thread(self, store):
        graph, thread = create_lats(letters, lambda attempt: 5, checkpointer=store), on("a\ud83d")
        for attempt in (
            lambda: graph.invoke("t", thread),
            lambda: graph.get_state(thread),
            lambda: list(graph.get_state_history(thread)),
            lambda: graph.update_state(thread, {}),
            lambda: store.delete_thread("a\ud83d"),
        ):
            with pytest.raises(UsageError, match="surrogate"):
                attempt()

    @both_ways
    def test_nul_is_kept_in_a_task_and_an_answer(self, store, way):
        graph = create_lats(lambda a, n: [f"{a.task}\0!"], lambda attempt: 5, strategy=Beam(1), checkpointer=store)
        thread = {**new_thread(), "metadata": {"ratio": math.nan, "name": "a\0\ud83d"}}
        invoke(way, graph, {"task": "a\0b"}, thread, interrupt_before=["score"])
        invoke(way, graph, None, thread)
        stored = graph.get_state(thread).values
        assert (stored["task"], stored["answer"]) == ("a\0b", "a\0b\0!")

    @pytest.mark.parametrize(
        "snapshot", ["a\0b", math.nan, math.inf, -math.inf, 1e300, {"\0": [math.nan]}, 2**64 - 1, nested(240)], ids=type
    )
    def test_an_odd_snapshot_is_the_same_after_a_resume(self, store, snapshot):
        graph, thread = two_steps(Keeps(snapshot), store), new_thread()
        graph.invoke("t", thread, interrupt_after=["observe"])
        assert graph.invoke(None, thread)["steps"][1]["observation"] == ascii(snapshot)[:100]

    @both_ways
    @pytest.mark.parametrize(
        "snapshot", [2**64, {"a": [-(2**63) - 1]}, 10**5000, nested(250), nested(300), nested(5000)], ids=type
    )
    def test_a_snapshot_that_cannot_be_stored_is_refused_and_the_run_resumes(self, store, way, snapshot):
        env, thread = Keeps(snapshot), new_thread()
        graph = two_steps(env, store)
        with pytest.raises(UsageError, match="snapshot"):
            invoke(way, graph, "t", thread)
        env.snapshot = "mended"
        assert graph.invoke(None, thread)["steps"][1]["observation"] == "'mended'"

    @pytest.mark.parametrize("number", [10**400, -(10**5000), Fraction(10**400), math.nan], ids=type)
    def test_a_huge_score_or_reward_is_refused(self, store, number):
        for graph in (
            create_lats(letters, lambda attempt: number, checkpointer=store),
            create_lats(letters, verify=lambda attempt: Verdict(number), judge=lambda a: 5, checkpointer=store),
            two_steps(Keeps(None, reward=number), store),
        ):
            with pytest.raises(UsageError, match="from 0 to 1"):
                graph.invoke("t", new_thread())
