"""LangChain tools and plain functions as an environment."""

import inspect
import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, PydanticUserError

from ...core.errors import UsageError, describe
from ...core.records import Action, Outcome, ToolSpec
from ...runtime.jobs import Allowance, Job
from ...runtime.waiting import Call, Overdue
from ..base import Environment
from ..stepping import FINISH, JobEnvironment, observed

ToolLike = BaseTool | Callable[..., Any]


class Tools(JobEnvironment):
    """Tools with what is known about them. A plain list of tools stands for `Tools(list)`.

    `side_effects=False` declares that none of them changes anything, which lets a search branch over them.
    `safe_to_repeat` names those that may be run again after a crash. `timeout` is in seconds, for each use.
    """

    def __init__(
        self,
        tools: Sequence[ToolLike],
        *,
        side_effects: bool = True,
        safe_to_repeat: Collection[str] = (),
        timeout: float | None = 120.0,
    ) -> None:
        if not isinstance(tools, list | tuple):
            raise UsageError(f"Expected a list of tools or an environment, not {type(tools).__name__}.")
        if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
            raise UsageError(f"A tool's timeout should be a positive number of seconds or None, not {timeout!r}.")
        self._by_name: dict[str, BaseTool] = {}
        for tool in map(_as_tool, tools):
            if tool.name in self._by_name or tool.name == FINISH.name:
                raise UsageError(f"There is already a tool named {tool.name!r}. Give this one another name.")
            self._by_name[tool.name] = tool
        self.tools = [_spec(tool) for tool in self._by_name.values()]
        self.can_branch = not side_effects
        self._repeatable = named_tools("safe_to_repeat", safe_to_repeat, self.tools)
        self._timeout = timeout

    def reset(self, task: str) -> Outcome:
        return Outcome("")

    def safe_to_repeat(self, action: Action) -> bool:
        hints = self._by_name[action.tool].metadata or {}  # Where langchain-mcp-adapters puts a server's annotations.
        hinted = hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True
        return self.can_branch or action.tool in self._repeatable or hinted

    async def perform(self, snapshot: Any, action: Action) -> Outcome | None:
        text = await Job("tool", partial(self._run_tool, action), once=not self.safe_to_repeat(action))
        return None if text is None else Outcome(text)

    async def _run_tool(self, action: Action, _: Allowance) -> str:
        tool: Any = self._by_name[action.tool]
        has_sync = getattr(tool, "func", True) is not None
        has_async = getattr(tool, "coroutine", type(tool)._arun is not BaseTool._arun)
        args = dict(action.args)
        sync = partial(tool.invoke, args) if has_sync else None
        try:
            result = await Call(sync, partial(tool.ainvoke, args) if has_async else None, self._timeout)
            return observed(_as_text(result))
        except GraphBubbleUp:
            raise
        except Overdue:
            return f"Error: {action.tool} timed out after {self._timeout:g} s. It may still have had its effect."
        except (Exception, SystemExit) as error:
            return observed(f"Error: {describe(error)}")


def as_environment(tools: Environment | Sequence[ToolLike]) -> Environment:
    return tools if isinstance(tools, Environment) else Tools(tools)


def named_tools(option: str, names: Collection[str], tools: Sequence[ToolSpec]) -> list[str]:
    """Check an option that lists tools: a misspelt name there would silently switch a safeguard off."""
    known = [tool.name for tool in tools]
    if isinstance(names, str):
        raise UsageError(f"{option} takes a list of tool names: [{names!r}].")
    for name in names:
        if name not in known:
            raise UsageError(f"{option} names {name!r}, which is not one of the tools: {', '.join(known)}.")
    return list(names)


def _as_tool(tool: Any) -> BaseTool:
    if isinstance(tool, BaseTool):
        return tool
    if not callable(tool) or not hasattr(tool, "__name__"):
        raise UsageError(f"A tool is a LangChain tool or a named function, not {type(tool).__name__}.")
    description = inspect.getdoc(tool) or tool.__name__.replace("_", " ")
    for name, parameter in inspect.signature(tool).parameters.items():
        if name == "args" or (name == "config" and "RunnableConfig" not in str(parameter.annotation)):
            raise UsageError(f"LangChain keeps the name {name!r} for itself. Rename that parameter of {tool.__name__}.")
    if inspect.iscoroutinefunction(tool):
        return StructuredTool.from_function(coroutine=tool, description=description)
    return StructuredTool.from_function(tool, description=description)


def _spec(tool: BaseTool) -> ToolSpec:
    try:
        parameters = convert_to_openai_tool(tool)["function"].get("parameters") or {"type": "object", "properties": {}}
    except PydanticUserError as error:
        raise UsageError(
            f"The tool {tool.name} must take JSON data, which a model can write ({describe(error)[:120]})."
        ) from None
    return ToolSpec(tool.name, tool.description, parameters)


def _as_text(value: Any) -> str:
    if isinstance(value, BaseMessage):
        value = value.content
    if isinstance(value, bytes | bytearray):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, list) and value and all(_is_block(item) for item in value):
        value = "\n".join(str(block.get("text", f"[{block['type']} left out]")) for block in value)
    if value is None or isinstance(value, str):
        return value or "(no output)"
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return str(value)


def _is_block(item: Any) -> bool:
    kind = item.get("type") if isinstance(item, dict) else None
    return (kind == "text" and "text" in item) or (kind in ("image", "audio", "file") and "mime_type" in item)


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else str(value)
