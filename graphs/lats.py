"""The LATS graph: start -> expand -> score -> prune -> (expand | reflect -> expand | finish)."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from langgraph.graph import END, START
from langgraph.types import Checkpointer

from ..core.budget import Budget
from ..core.records import Attempt
from ..core.settings import settings_schema
from ..environments.base import Environment
from ..environments.steps import Steps
from ..environments.tools import ToolLike
from ..judges.panel import JudgeLike
from ..models.model import ModelLike
from ..nodes.algorithm import SystemPrompt
from ..nodes.lats.expand import expand
from ..nodes.lats.finish import finish
from ..nodes.lats.reflect import reflect
from ..nodes.lats.review import review_then_prune
from ..nodes.lats.score import score
from ..nodes.lats.search import Search
from ..nodes.lats.start import start
from ..nodes.lats.state import LatsOutput, LatsResult, LatsState
from ..nodes.lats.stopping import after_prune
from ..nodes.state import Input, InputSchema
from ..prompts import Overrides
from ..runtime.graph import Builder, Graph
from ..search import Beam, Strategy

ProposerLike = ModelLike | Callable[[Attempt, int], Any]


def create_lats(
    proposer: ProposerLike | Sequence[ProposerLike],
    judge: JudgeLike | None = None,
    *,
    strategy: Strategy = Beam(),
    env: Environment | Steps | Sequence[ToolLike] | None = None,
    verify: Callable[[Attempt], Any] | None = None,
    stop_at: float | None = None,
    system_prompt: SystemPrompt = None,
    response_format: Any = None,
    proposals: Literal["list", "sample"] = "list",
    rejudge: int = 0,
    drop_similar: float | None = None,
    predict: bool = False,
    review: bool = False,
    budget: Budget = Budget(),
    concurrency: int = 16,
    prompts: Overrides = None,
    checkpointer: Checkpointer = None,
) -> Graph[Input, LatsOutput]:
    """A graph that searches for the best answer to a task or a conversation. docs/reference/search.md describes the options."""
    search = Search(locals())
    settings = settings_schema("LatsSettings", search.declarations)

    graph = Builder(search, LatsState, settings, input_schema=InputSchema, output_schema=LatsResult)
    graph.add_step("start", start)
    graph.add_step("expand", expand)
    graph.add_step("score", score)
    graph.add_step("prune", review_then_prune)
    graph.add_step("reflect", reflect)
    graph.add_step("finish", finish)
    graph.add_edge(START, "start")
    graph.add_edge("start", "expand")
    graph.add_edge("expand", "score")
    graph.add_edge("score", "prune")
    graph.add_choice("prune", after_prune, ["expand", "reflect", "finish"])
    graph.add_edge("reflect", "expand")
    graph.add_edge("finish", END)
    return graph.compile(checkpointer)
