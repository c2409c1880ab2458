"""Two ways for a LangGraph app to look ahead: LATS searches over candidates, PreAct predicts before it acts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .actors.middleware import PreActMiddleware as PreActMiddleware
    from .checks.python_tests import python_tests as python_tests
    from .core.budget import Budget as Budget
    from .core.budget import Usage as Usage
    from .core.candidate import Node as Node
    from .core.errors import ForelookError as ForelookError
    from .core.errors import ModelError as ModelError
    from .core.errors import StoreError as StoreError
    from .core.errors import ThreadBusyError as ThreadBusyError
    from .core.errors import UsageError as UsageError
    from .core.records import Action as Action
    from .core.records import Attempt as Attempt
    from .core.records import Outcome as Outcome
    from .core.records import ToolSpec as ToolSpec
    from .core.records import Verdict as Verdict
    from .core.step import Step as Step
    from .environments.base import Environment as Environment
    from .environments.database import Database as Database
    from .environments.household import Household as Household
    from .environments.puzzle import Puzzle as Puzzle
    from .environments.shell import Shell as Shell
    from .environments.steps import Steps as Steps
    from .environments.tools import Tools as Tools
    from .evaluation import evaluate as evaluate
    from .evaluation import load_evaluation as load_evaluation
    from .graphs.lats import create_lats as create_lats
    from .graphs.preact import create_preact as create_preact
    from .judges.model import model_judge as model_judge
    from .judges.panel import panel as panel
    from .models.model import Model as Model
    from .nodes.lats.state import LatsOutput as LatsOutput
    from .nodes.preact.state import PreactOutput as PreactOutput
    from .nodes.state import Input as Input
    from .report import render_report as render_report
    from .search import MCTS as MCTS
    from .search import Adaptive as Adaptive
    from .search import Beam as Beam
    from .search import BestFirst as BestFirst
    from .search import BestOfN as BestOfN
    from .search import Vote as Vote
    from .search.strategy import Move as Move
    from .search.strategy import Size as Size
    from .search.strategy import Strategy as Strategy
    from .search.tree import Tree as Tree
    from .search.tree import ranked as ranked
    from .stores.base import open_store as open_store

# Each name is imported when it is first used, so that `forelook --help` does not wait for LangGraph.
_EXPORTS = {
    "actors.middleware": ("PreActMiddleware",),
    "checks.python_tests": ("python_tests",),
    "core.budget": ("Budget", "Usage"),
    "core.candidate": ("Node",),
    "core.errors": ("ForelookError", "ModelError", "StoreError", "ThreadBusyError", "UsageError"),
    "core.records": ("Action", "Attempt", "Outcome", "ToolSpec", "Verdict"),
    "core.step": ("Step",),
    "environments.base": ("Environment",),
    "environments.database": ("Database",),
    "environments.household": ("Household",),
    "environments.puzzle": ("Puzzle",),
    "environments.shell": ("Shell",),
    "environments.steps": ("Steps",),
    "environments.tools": ("Tools",),
    "evaluation": ("evaluate", "load_evaluation"),
    "graphs.lats": ("create_lats",),
    "graphs.preact": ("create_preact",),
    "judges.model": ("model_judge",),
    "judges.panel": ("panel",),
    "models.model": ("Model",),
    "nodes.lats.state": ("LatsOutput",),
    "nodes.preact.state": ("PreactOutput",),
    "nodes.state": ("Input",),
    "report": ("render_report",),
    "stores.base": ("open_store",),
    "search": ("MCTS", "Adaptive", "Beam", "BestFirst", "BestOfN", "Vote"),
    "search.strategy": ("Move", "Size", "Strategy"),
    "search.tree": ("Tree", "ranked"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
