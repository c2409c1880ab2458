"""The PreAct graph: start -> predict -> act -> observe -> reflect -> (predict | finish)."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

from langgraph.graph import END, START
from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.records import Attempt
from ..core.settings import context_schema
from ..environments.base import Environment
from ..environments.tools import ToolLike
from ..models.model import ModelLike
from ..nodes.algorithm import SystemPrompt
from ..nodes.preact.act import act
from ..nodes.preact.agent import Agent
from ..nodes.preact.finish import finish
from ..nodes.preact.observe import observe
from ..nodes.preact.predict import predict
from ..nodes.preact.reflect import after_reflect
from ..nodes.preact.reflect import reflect as reflect_step
from ..nodes.preact.start import start
from ..nodes.preact.state import PreactOutput, PreactResult, PreactState
from ..nodes.state import Input, InputSchema
from ..prompts import Overrides
from ..runtime.graph import Builder, Graph


def create_preact(
    model: ModelLike,
    tools: Environment | Sequence[ToolLike],
    *,
    system_prompt: SystemPrompt = None,
    response_format: Any = None,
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
) -> Graph[Input, PreactOutput]:
    """A graph that does a task with tools, predicting what each action will bring. docs/preact.md has the options."""
    agent = Agent(locals())
    settings = context_schema("PreactSettings", agent.declarations)

    graph = Builder(agent, PreactState, settings, input_schema=InputSchema, output_schema=PreactResult)
    graph.add_step("start", start)
    graph.add_step("predict", predict)
    graph.add_step("act", act)
    graph.add_step("observe", observe)
    graph.add_step("reflect", reflect_step)
    graph.add_step("finish", finish)
    graph.add_edge(START, "start")
    graph.add_edge("start", "predict")
    graph.add_edge("predict", "act")
    graph.add_edge("act", "observe")
    graph.add_edge("observe", "reflect")
    graph.add_choice("reflect", after_reflect, ["predict", "finish"])
    graph.add_edge("finish", END)
    return graph.compile(checkpointer)
