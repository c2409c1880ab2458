"""The turns of a chat that came before a run, with each tool's result beside its call."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from ..prompts.conversation import attachments_of, role_of, text_of
from .markup import Html, counted, tag, text
from .pause import arguments
from .summary import card, pill
from .texts import set_text

_OPEN_TURNS = 6


def earlier_turns(output: Mapping[str, Any], level: int) -> Html | None:
    """None unless there is more to the conversation than the task, which is the page's title."""
    messages = _given(output)
    if len(messages) < 2 and not any(map(attachments_of, messages)):
        return None
    results = {message.tool_call_id: message for message in messages if isinstance(message, ToolMessage)}
    called = {call["id"] for message in messages if isinstance(message, AIMessage) for call in message.tool_calls}
    turns = [_turn(each, results) for each in messages if getattr(each, "tool_call_id", ...) not in called]
    older, newer = turns[:-_OPEN_TURNS], turns[-_OPEN_TURNS:]
    folded = bool(older) and tag("details.more", tag("summary", f"{counted(len(older), 'earlier turn')}"), older)
    return card("The conversation", level, folded, newer, kind="conversation")


def _given(output: Mapping[str, Any]) -> list[BaseMessage]:
    listed = output.get("messages") or ()
    if any(isinstance(each, str) for each in listed):  # Saved with `default=str`, they have lost their roles.
        return []
    messages = convert_to_messages(listed)
    asked = max((at + 1 for at, message in enumerate(messages) if role_of(message) == "user"), default=0)
    return messages[: output["forelook"].get("turns", asked)]


def _turn(message: BaseMessage, results: Mapping[str, ToolMessage]) -> Html:
    role, said = role_of(message), text_of(message)
    calls: Sequence[Any] = message.tool_calls if isinstance(message, AIMessage) else ()
    attached = [pill("plain", "▣", _attachment(block)) for block in attachments_of(message)]
    return tag(
        "div.turn.user" if role == "user" else "div.turn",
        tag("p.label", role, len(calls) > 1 and f" · {len(calls)} calls in one reply"),
        bool(said) and set_text(said, coloured=False),
        bool(attached) and tag("div.notes", attached),
        bool(calls) and tag("div.calls", [_call(call, results.get(call["id"])) for call in calls]),
    )


def _attachment(block: Mapping[str, Any]) -> str:
    return "An image" if "image" in str(block.get("type")) else "An attachment"


def _call(call: Mapping[str, Any], result: ToolMessage | None) -> Html:
    failed = result is not None and result.status == "error"
    return tag(
        "div.call",
        tag("div.action", tag("b", call["name"]), arguments(call["args"])),
        tag("p.label", "What came", failed and pill("bad", "✕", "Error")),
        tag("p.quiet", "No result.") if result is None else text(text_of(result), "code"),
    )
