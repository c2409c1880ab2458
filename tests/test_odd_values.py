"""Odd threads and values on SQLite. tests/system/test_postgres_store.py runs the same tests on Postgres."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from forelook import UsageError, create_preact, panel
from forelook.testing import ScriptedModel
from support.graphs import answer, on, use
from support.odd_values import Keeps, OddValues, two_steps


class TestSqlite(OddValues):
    pass


def test_another_checkpointer_refuses_them_clearly_too():
    graph = two_steps(Keeps(2**64), InMemorySaver())
    with pytest.raises(UsageError, match="64 bits"):
        graph.invoke("t", on("t"))
    with pytest.raises(UsageError, match="surrogate"):
        graph.invoke("t", on("\ud83d"))


def test_a_run_that_stores_nothing_may_have_any_integer_in_its_snapshot():
    assert two_steps(Keeps(2**64), None).invoke("t")["steps"][1]["observation"] == str(2**64)


def test_a_persons_edit_that_cannot_be_stored_is_refused(store):
    def double(n: int) -> int:
        """Double a number."""
        return 2 * n

    model = ScriptedModel([use("double", n=2), answer("done")])
    graph = create_preact(model, [double], approve=["double"], checkpointer=store)
    graph.invoke("t", on("t"))
    with pytest.raises(UsageError, match="64 bits"):
        graph.invoke(Command(resume={"decision": "edit", "args": {"n": 2**70}}), on("t"))


def test_a_huge_weight_is_refused():
    with pytest.raises(UsageError, match="weights"):
        panel(lambda attempt: 5, weights=[10**5000])
