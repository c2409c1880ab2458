"""start: settle the task and the settings, and order the first candidates."""

from langgraph.types import Overwrite

from ...core.records import Outcome
from ...environments.base import Environment
from ...environments.stepping import begin
from ...runtime.jobs import Plan
from ..lifecycle import opening
from ..run import Run
from ..state import Update
from .search import Search
from .state import LatsState, Order


def start(search: Search, state: LatsState, run: Run) -> Plan[Update]:
    settings = search.settings(run.overrides)
    update = opening("lats", state, settings, run)
    update["forelook"]["drafts"] = settings["drafts"]
    root = (yield from begin(search.env, update["task"])) if isinstance(search.env, Environment) else Outcome("")
    return {
        **update,
        **{name: Overwrite([]) for name in ("tree", "snapshots", "lessons")},
        "root": {"observation": root.observation, "snapshot": root.snapshot},
        "frontier": [Order(parent=None, count=search.strategy(settings).width(), bought=0)],
        "beam": [],
        "level": [],
        "failed": [],
        "memo": {},
        "characters": 0,
    }
