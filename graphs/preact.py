"""The PreAct graph: start -> predict -> act -> observe -> reflect -> (predict | finish)."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal

from langgraph.graph import END, START
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.records import Attempt
from ..core.settings import settings_schema
from ..environments.world import ToolsLike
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
from ..nodes.state import Input, InputSchema, extended
from ..prompts import Overrides
from ..runtime.graph import Builder, Graph


def create_preact(
    model: ModelLike,
    tools: ToolsLike,
    *,
    system_prompt: SystemPrompt = None,
    response_format: Any = None,
    tool_calling: Literal["auto", "native", "text"] = "auto",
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
    store: BaseStore | None = None,
    context_schema: type[Any] | None = None,
    state_schema: type[Any] | None = None,
    interrupt_before: Sequence[str] | None = None,
    interrupt_after: Sequence[str] | None = None,
    name: str | None = None,
    debug: bool = False,
) -> Graph[Input, PreactOutput]:
    """A graph that does a task with tools, predicting what each action will bring. docs/reference/agents.md has the options."""
    agent = Agent(locals())
    state, given, result = (extended(each, agent.own_state) for each in (PreactState, InputSchema, PreactResult))
    context = context_schema or settings_schema("PreactSettings", agent.declarations)

    graph = Builder(agent, state, context, input_schema=given, output_schema=result)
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
    # `create_agent`'s node "model" is `predict`. The nodes themselves pause around "tools", which an answer skips.
    before, after = (
        ["predict" if node == "model" else node for node in nodes or () if node != "tools"]
        for nodes in (interrupt_before, interrupt_after)
    )
    return graph.compile(
        checkpointer, store=store, interrupt_before=before, interrupt_after=after, name=name, debug=debug
    )
