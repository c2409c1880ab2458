"""One try at a request, through one chat model."""

from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from ..runtime.waiting import Call
from .reply import Reply, reply_from
from .routes import Route

UNSTREAMED = "nostream"
"""This tag keeps a call out of LangGraph's `messages` stream, which chat clients show."""


async def send_once(
    route: Route, name: str, kind: str, messages: list[BaseMessage], options: dict[str, Any], timeout: float
) -> Reply:
    config = ensure_config()
    config["tags"], config["run_name"] = [*config.get("tags", ()), UNSTREAMED], kind
    config = route.config(config)
    message, usage = None, None
    try:
        if route.speaks_openai:
            message, usage = await _generate(route.chat, messages, config, {**options, "timeout": timeout})
        else:
            message = await _invoke(route, messages, config, options, timeout)
    except (KeyError, TypeError) as error:
        if "'choices'" not in str(error):
            raise
    if isinstance(message, str):
        message = AIMessage(message)
    if not isinstance(message, AIMessage | None):
        raise TypeError(f"it returned {type(message).__name__} where a chat model returns a message")
    return reply_from(message, name, messages, usage)


async def _generate(
    chat: Any, messages: list[BaseMessage], config: RunnableConfig, options: dict[str, Any]
) -> tuple[Any, Any]:
    """`invoke` raises on empty `choices` and loses their usage. `generate` does not."""
    tracing = {key: config.get(key) for key in ("callbacks", "tags", "metadata", "run_name")}
    result = await Call.method(chat, "generate", [messages], **tracing, **options)
    message = next((generation.message for generation in result.generations[0]), None)
    return message, (result.llm_output or {}).get("token_usage")


def _invoke(
    route: Route, messages: list[BaseMessage], config: RunnableConfig, options: dict[str, Any], timeout: float
) -> Call:
    # LangChain would run a sync-only model on the loop's small shared pool.
    ainvoke = None if route.is_sync_only else partial(route.chat.ainvoke, messages, config, **options)
    return Call(partial(route.chat.invoke, messages, config, **options), ainvoke, timeout)
