"""start: settle the task and the settings, and begin the first trial."""

from langgraph.types import Overwrite

from ...runtime.jobs import Plan
from ..lifecycle import opening
from ..run import Run
from ..state import Update
from .agent import Agent
from .state import PreactState


def start(agent: Agent, state: PreactState, run: Run) -> Plan[Update]:
    update = opening("preact", state, agent.settings(run.overrides), run)
    trial = yield from agent.new_trial(update["task"], number=1, first=0)
    return {**update, **trial, "steps": Overwrite([]), "lessons": Overwrite([]), "room": None}
