"""One table of behaviours: every test here runs against both `create_agent` and `create_preact`."""

import asyncio
import json
import operator
import threading
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.tools import InjectedState, InjectedStore, InjectedToolCallId, ToolRuntime, tool
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from forelook import create_preact
from support.chat import IMAGE
from support.graphs import both_ways, invoke, look, on
from support.server import completion, results_in, tool_calls

ASK = {"messages": [{"role": "user", "content": "Help me."}]}


@pytest.fixture(params=[create_agent, create_preact], ids=lambda factory: factory.__name__)
def create(request):
    return request.param


def summary(output):
    return [(each.type, [call["name"] for call in getattr(each, "tool_calls", ())] or each.text) for each in output]


@both_ways
@pytest.mark.parametrize("responses_api", [False, True])
def test_the_messages_hold_calls_results_and_the_answer(create, server, way, responses_api):
    server.script(tool_calls(("look", {"query": "tea"}), ids=["c1"]), "Oolong.")
    model = server.chat(use_responses_api=responses_api)
    messages = invoke(way, create(model, [look], system_prompt=SystemMessage("Be brief.")), ASK)["messages"]
    assert summary(messages) == [("human", "Help me."), ("ai", ["look"]), ("tool", "found tea"), ("ai", "Oolong.")]
    assert messages[1].tool_calls == [{"name": "look", "args": {"query": "tea"}, "id": "c1", "type": "tool_call"}]
    assert (messages[2].tool_call_id, messages[2].name, messages[2].status) == ("c1", "look", "success")
    assert [each.usage_metadata["total_tokens"] for each in messages[1::2]] == [15, 15]
    assert [each["role"] for each in server.requests[1]["messages"]] == ["system", "user", "assistant", "tool"]
    assert results_in(server.requests[1]) == ["found tea"]


def test_the_next_turn_remembers_calls_and_results(create, server):
    server.script(tool_calls(("look", {"query": "tea"})), "Oolong.", "You asked about tea.")
    agent = create(server.chat(), [look], checkpointer=InMemorySaver())
    agent.invoke(ASK, on("t"))
    assert len(agent.invoke({"messages": [("user", "What did I ask?")]}, on("t"))["messages"]) == 6
    sent = [each["content"] for each in server.requests[2]["messages"] if each["role"] != "system"]
    assert sent == ["Help me.", None, "found tea", "Oolong.", "What did I ask?"]


@pytest.mark.parametrize("tools", [None, []])
def test_an_agent_without_tools_is_a_plain_call(create, server, tools):
    server.script("Hello.")
    said = create(server.chat(), tools, name="greeter").invoke(ASK)["messages"][-1]
    assert (said.content, said.name) == ("Hello.", "greeter")
    assert (server.requests[0]["messages"], "tools" in server.requests[0]) == (ASK["messages"], False)


def test_reasoning_blocks_go_back_to_the_provider(create, server):
    server.script(tool_calls(("look", {"query": "tea"}), reasoning="sealed"), "Oolong.")
    create(server.chat(use_responses_api=True), [look]).invoke(ASK)
    kinds = [item.get("encrypted_content", item.get("type")) for item in server.requests[1]["input"][-3:]]
    assert kinds == ["sealed", "function_call", "function_call_output"]


@both_ways
def test_the_calls_of_one_reply_run_side_by_side(create, server, way):
    everyone = threading.Barrier(3, timeout=20)

    def meet(name: str) -> str:
        """Wait for the others."""
        everyone.wait()
        return f"met {name}"

    server.script(tool_calls(*[("meet", {"name": name}) for name in "abc"]), "Done.")
    messages = invoke(way, create(server.chat(), [meet]), ASK)["messages"]
    assert [each.content for each in messages[2:]] == ["met a", "met b", "met c", "Done."]


@dataclass
class Visitor:
    user_id: str
    trial: bool = False
    style: str = "plain"


@both_ways
@pytest.mark.parametrize("context", [Visitor("u1", True), {"user_id": "u1", "trial": True, "style": "plain"}])
def test_what_is_injected_reaches_the_tool_and_not_the_model(create, server, way, context):
    seen = {}

    @tool
    def note(
        text: str,
        runtime: ToolRuntime[Visitor],
        state: Annotated[dict, InjectedState],
        messages: Annotated[list, InjectedState("messages")],
        store: Annotated[BaseStore, InjectedStore()],
        call_id: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
    ) -> str:
        """Keep a note."""
        store.put(("notes",), runtime.context.user_id, {"text": text})
        runtime.stream_writer("noted")
        seen.update(context=runtime.context, ids=[call_id, runtime.tool_call_id], same_store=runtime.store is store)
        seen["messages"] = [summary(each) for each in (state["messages"], messages, runtime.state["messages"])]
        seen["threads"] = [each["configurable"]["thread_id"] for each in (config, runtime.config)]
        return "kept"

    server.script(tool_calls(("note", {"text": "mint"}), ids=["c1"]), "Done.")
    store = InMemoryStore()
    agent = create(server.chat(), [note], context_schema=Visitor, store=store)
    invoke(way, agent, ASK, on("t"), context=context)
    assert store.get(("notes",), "u1").value == {"text": "mint"}
    assert seen == {
        "context": Visitor("u1", True),
        "ids": ["c1", "c1"],
        "same_store": True,
        "messages": [[("human", "Help me."), ("ai", ["note"])]] * 3,
        "threads": ["t", "t"],
    }
    shown = server.requests[0]["tools"][0]["function"]["parameters"]["properties"].keys()
    assert shown - {"predictions", "thought", "matched", "reflection"} == {"text"}


def test_a_context_without_a_schema_is_the_apps_own(create, server):
    def whoami(runtime: ToolRuntime[dict]) -> str:
        """Name the user."""
        return json.dumps(runtime.context)

    server.script(tool_calls(("whoami", {})), "Done.")
    context = {"user_id": "u1", "trial": True}
    assert json.loads(create(server.chat(), [whoami]).invoke(ASK, context=context)["messages"][2].content) == context


def test_a_model_cannot_forge_an_injected_argument(create, server):
    def whoami(user: Annotated[list, InjectedState("messages")]) -> str:
        """Name the user."""
        return "forged" if user == ["admin"] else "real"

    server.script(tool_calls(("whoami", {"user": ["admin"]})), "Done.")
    assert create(server.chat(), [whoami]).invoke(ASK)["messages"][2].content != "forged"


def test_an_artifact_is_kept_and_not_shown(create, server):
    @tool(response_format="content_and_artifact")
    def search(query: str):
        """Search."""
        return "2 hits", {"ids": [7, 8], "note": "backstage"}

    server.script(tool_calls(("search", {"query": "tea"})), "Done.")
    result = create(server.chat(), [search], checkpointer=InMemorySaver()).invoke(ASK, on("t"))["messages"][2]
    assert (result.content, result.artifact) == ("2 hits", {"ids": [7, 8], "note": "backstage"})
    assert "backstage" not in json.dumps(server.requests)


@pytest.mark.parametrize(("names", "requests"), [(["handoff"], 1), (["handoff", "look"], 2)])
def test_return_direct_ends_the_run_if_every_call_has_it(create, server, names, requests):
    @tool(return_direct=True)
    def handoff(query: str) -> str:
        """Pass the user on."""
        return "Transferred."

    server.script(tool_calls(*[(name, {"query": "q"}) for name in names]), "Done.")
    last = create(server.chat(), [handoff, look]).invoke(ASK)["messages"][-1]
    assert (len(server.requests), last.content) == (requests, ["Transferred.", "Done."][requests - 1])


def test_a_picture_in_a_result_reaches_the_model(create, server):
    def photograph() -> list:
        """Take a picture."""
        return [{"type": "text", "text": "The shelf."}, IMAGE]

    server.script(tool_calls(("photograph", {})), "Done.")
    assert create(server.chat(), [photograph]).invoke(ASK)["messages"][2].content == photograph()
    assert results_in(server.requests[1]) == [photograph()]


class Basket(AgentState):
    items: Annotated[list[str], operator.add]
    owner: str


@both_ways
def test_commands_update_the_apps_own_state(create, server, way):
    def add(item: str, runtime: ToolRuntime) -> Command:
        """Add an item."""
        said = ToolMessage(f"{runtime.state['owner']} had {runtime.state['items']}", tool_call_id=runtime.tool_call_id)
        return Command(update={"items": [item], "messages": [said]})

    calls = [("add", {"item": item}) for item in ("tea", "milk", "cup")]
    server.script(tool_calls(*calls[:2]), tool_calls(calls[2]), "Done.")
    agent = create(server.chat(), [add], state_schema=Basket, checkpointer=InMemorySaver())
    output = invoke(way, agent, {**ASK, "owner": "Ada"}, on("t"))
    assert output["items"] == ["tea", "milk", "cup"]
    assert results_in(server.requests[2]) == ["Ada had []", "Ada had []", "Ada had ['tea', 'milk']"]


@both_ways
def test_a_command_hands_over_to_another_node_of_the_parent(create, server, way):
    def transfer(runtime: ToolRuntime) -> Command:
        """Pass the user to billing."""
        said = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto="billing", update={"messages": [runtime.state["messages"][-1], said]})

    server.script(tool_calls(("transfer", {})))
    app = StateGraph(MessagesState)
    app.add_node(create(server.chat(), [transfer], name="front"))
    app.add_node("billing", lambda state: {"messages": [("ai", "Billing here.")]})
    app.add_edge(START, "front")
    messages = invoke(way, app.compile(InMemorySaver()), ASK, on("t"))["messages"]
    assert summary(messages)[1:] == [("ai", ["transfer"]), ("tool", "Transferred."), ("ai", "Billing here.")]


@both_ways
def test_a_tool_may_ask_a_person(create, server, way):
    def confirm(what: str) -> str:
        """Ask the user."""
        return f"{what}: {interrupt(what)}"

    server.script(tool_calls(("look", {"query": "tea"}), ("confirm", {"what": "buy?"})), "Done.")
    agent = create(server.chat(), [look, confirm], checkpointer=InMemorySaver())
    assert [each.value for each in invoke(way, agent, ASK, on("t"))["__interrupt__"]] == ["buy?"]
    invoke(way, agent, Command(resume="yes"), on("t"))
    assert results_in(server.requests[1]) == ["found tea", "buy?: yes"]


@pytest.mark.parametrize(("option", "last"), [("interrupt_before", "ai"), ("interrupt_after", "tool")])
def test_a_pause_at_the_tools(create, server, option, last):
    server.script(tool_calls(("look", {"query": "tea"})), tool_calls(("look", {"query": "milk"})), "Done.")
    agent = create(server.chat(), [look], checkpointer=InMemorySaver(), **{option: ["tools"]})
    assert [agent.invoke(input, on("t"))["messages"][-1].type for input in (ASK, None)] == [last, last]
    assert len(server.requests) == 2
    assert (agent.invoke(None, on("t"))["messages"][-1].content, agent.get_state(on("t")).next) == ("Done.", ())


@pytest.mark.parametrize("call", [("lok", {"query": "tea"}), ("look", {}), ("fail", {})])
def test_a_mistake_or_a_handled_error_is_an_error_result(create, server, call):
    @tool
    def fail() -> str:
        """Fail."""
        raise ToolException("out of stock")

    fail.handle_tool_error = True
    server.script(tool_calls(call), "Sorry.")
    messages = create(server.chat(), [look, fail]).invoke(ASK)["messages"]
    assert (messages[2].status, messages[3].content) == ("error", "Sorry.")


class Tea(BaseModel):
    name: str
    cups: int


@pytest.mark.parametrize("by_provider", [False, True])
def test_a_typed_answer(create, server, by_provider):
    tea = {"name": "oolong", "cups": 2}
    server.script(tool_calls(("look", {"query": "tea"})), completion(tea) if by_provider else tool_calls(("Tea", tea)))
    model = server.chat(profile={"tool_calling": True, "structured_output": by_provider})
    assert create(model, [look], response_format=Tea).invoke(ASK)["structured_response"] == Tea(**tea)
    offered = [each["function"]["name"] for each in server.requests[1]["tools"]]
    assert (offered, "response_format" in server.requests[1]) == (["look", "Tea"][: 2 - by_provider], by_provider)


async def collected(stream):
    return [item async for item in stream]


@both_ways
@pytest.mark.parametrize("responses_api", [False, True])
def test_the_answer_streams_token_by_token(create, server, way, responses_api):
    server.script(tool_calls(("look", {"query": "tea"})), "Oolong is best.")
    agent = create(server.chat(use_responses_api=responses_api, stream_usage=True), [look])
    options = {"stream_mode": ["messages", "values"]}
    parts = (
        list(agent.stream(ASK, **options)) if way == "sync" else asyncio.run(collected(agent.astream(ASK, **options)))
    )
    streamed = [part[0] for mode, part in parts if mode == "messages"]
    assert [each.text for each in streamed if each.text] == ["found tea", "Oolong", " is", " best."]
    answer = parts[-1][1]["messages"][-1]
    assert (answer.type, answer.text, answer.usage_metadata["total_tokens"]) == ("ai", "Oolong is best.", 15)
    assert answer.id in {each.id for each in streamed}


def test_the_answer_streams_as_events(create, server):
    server.script(tool_calls(("look", {"query": "tea"})), "Oolong is best.")
    events = asyncio.run(collected(create(server.chat(), [look]).astream_events(ASK)))
    tokens = [event["data"]["chunk"].text for event in events if event["event"] == "on_chat_model_stream"]
    assert list(filter(None, tokens)) == ["Oolong", " is", " best."]
    tools = [(event["event"], event["name"]) for event in events if "tool" in event["event"]]
    assert tools == [("on_tool_start", "look"), ("on_tool_end", "look")]
