"""The LATS graph: start -> expand -> score -> prune -> (expand | reflect -> expand | finish)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.records import Attempt
from ..core.settings import LatsSettings
from ..environments.base import Environment
from ..environments.steps import Steps
from ..environments.tools import ToolLike
from ..judges.panel import JudgeLike
from ..models.model import ModelLike
from ..nodes.lats.expand import expand
from ..nodes.lats.finish import finish
from ..nodes.lats.prune import after_prune, prune
from ..nodes.lats.reflect import reflect
from ..nodes.lats.score import score
from ..nodes.lats.search import assemble
from ..nodes.lats.start import start
from ..nodes.lats.state import LatsOutput, LatsState
from ..nodes.run import GraphNode
from ..nodes.state import Input
from ..prompts import Overrides
from ..search import Beam, Strategy
from .compiled import Graph, compile_graph
from .threads import Wiring


def create_lats(
    proposer: ModelLike | Callable[[Attempt, int], Any],
    judge: JudgeLike | None = None,
    *,
    strategy: Strategy = Beam(),
    env: Environment | Steps | Sequence[ToolLike] | None = None,
    verify: Callable[[Attempt], Any] | None = None,
    proposals: Literal["list", "sample"] = "list",
    rejudge: int = 0,
    drop_similar: float | None = None,
    predict: bool = False,
    review: bool = False,
    budget: Budget = Budget(),
    concurrency: int = 16,
    prompts: Overrides = None,
    checkpointer: Checkpointer = None,
) -> Graph:
    """A graph that searches for the best answer to `{"task": ...}`. docs/lats.md describes the options."""
    options = {"proposals": proposals, "rejudge": rejudge, "drop_similar": drop_similar, "predict": predict}
    options |= {"review": review, "concurrency": concurrency}
    search = assemble(proposer, judge, strategy, env, verify, budget, prompts, options)

    graph = StateGraph(LatsState, LatsSettings, input_schema=Input, output_schema=LatsOutput)
    for step in (start, expand, score, prune, reflect, finish):
        graph.add_node(step.__name__, GraphNode("lats", step.__name__, partial(step, search)))
    graph.add_edge(START, "start")
    graph.add_edge("start", "expand")
    graph.add_edge("expand", "score")
    graph.add_edge("score", "prune")
    graph.add_conditional_edges("prune", after_prune, ["expand", "reflect", "finish"])
    graph.add_edge("reflect", "expand")
    graph.add_edge("finish", END)
    return compile_graph(graph, checkpointer, Wiring("lats", LatsSettings, search, continues_after="score"))
