"""The PreAct graph: start -> predict -> act -> observe -> reflect -> (predict | finish)."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.records import Attempt
from ..core.settings import PreactSettings
from ..environments.base import Environment
from ..environments.tools import ToolLike
from ..models.model import ModelLike
from ..nodes.preact.act import act
from ..nodes.preact.agent import assemble
from ..nodes.preact.finish import finish
from ..nodes.preact.observe import observe
from ..nodes.preact.predict import predict
from ..nodes.preact.reflect import after_reflect
from ..nodes.preact.reflect import reflect as reflect_node
from ..nodes.preact.start import start
from ..nodes.preact.state import PreactOutput, PreactState
from ..nodes.run import GraphNode
from ..nodes.state import Input
from ..prompts import Overrides
from .compiled import Graph, compile_graph
from .threads import Wiring


def create_preact(
    model: ModelLike,
    tools: Environment | Sequence[ToolLike],
    *,
    style: Literal["preact", "react", "act"] = "preact",
    keep_predictions: int | None = None,
    reflect: Literal["inline", "model"] = "inline",
    trials: int = 1,
    verify: Callable[[Attempt], Any] | None = None,
    max_steps: int = 30,
    stuck_after: int = 3,
    approve: Collection[str] = (),
    budget: Budget = Budget(),
    prompts: Overrides = None,
    checkpointer: Checkpointer = None,
) -> Graph:
    """A graph that does `{"task": ...}` with tools, one action at a time. docs/preact.md describes the options."""
    options = {"style": style, "keep_predictions": keep_predictions, "reflect": reflect, "trials": trials}
    options |= {"max_steps": max_steps, "stuck_after": stuck_after}
    agent = assemble(model, tools, verify, approve, budget, prompts, options)

    graph = StateGraph(PreactState, PreactSettings, input_schema=Input, output_schema=PreactOutput)
    for step in (start, predict, act, observe, reflect_node, finish):
        graph.add_node(step.__name__, GraphNode("preact", step.__name__, partial(step, agent)))
    graph.add_edge(START, "start")
    graph.add_edge("start", "predict")
    graph.add_edge("predict", "act")
    graph.add_edge("act", "observe")
    graph.add_edge("observe", "reflect")
    graph.add_conditional_edges("reflect", after_reflect, ["predict", "finish"])
    graph.add_edge("finish", END)
    return compile_graph(graph, checkpointer, Wiring("preact", PreactSettings, agent, continues_after="observe"))
