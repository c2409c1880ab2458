"""An environment whose snapshot is a log, and the runs in it that tests/fixtures/snapshots holds."""

from forelook import BestFirst, Budget, Environment, Outcome, create_lats, create_preact
from forelook.testing import FunctionModel

ENTRY = "A day on which nothing much happened, told at some length. " * 2


class Diary(Environment):
    can_branch = True

    def reset(self, task):
        return Outcome("An empty diary.", {"days": []})

    def step(self, snapshot, action):
        days = [*snapshot["days"], f"{len(snapshot['days'])} {ENTRY}"]
        return Outcome(f"{len(days)} days", {"days": days})


def days(count):
    return {"days": [f"{day} {ENTRY}" for day in range(count)]}


def agent(store, steps, env=None, *, tool="act", **args):
    model = FunctionModel(lambda prompt: {"action": {"tool": tool, "args": args or {"action": "write"}}})
    options = {"max_steps": steps, "stuck_after": 1000, "budget": Budget(calls=None)}
    return create_preact(model, env or Diary(), checkpointer=store, **options)


def search(store, depth, judge=lambda attempt: 5):
    strategy = BestFirst(depth, 1, depth)
    return create_lats(lambda attempt, count: ["write"], judge, env=Diary(), strategy=strategy, checkpointer=store)
