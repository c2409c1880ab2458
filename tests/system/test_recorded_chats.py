"""The recorded airline chats of tau-bench, replayed turn by turn on one thread through both kinds of agent."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from forelook import create_preact
from support.graphs import on
from support.server import Server, completion

THE_END = "The recording ends here."


@pytest.fixture(scope="module")
def chats(data):
    return [json.loads(line)["traj"] for line in (data / "tau" / "airline.jsonl").read_text().splitlines()]


def calls_in(chat):
    calls = (call["function"] for message in chat for call in message.get("tool_calls") or ())
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def replay(create, chat, everyone):
    """The tools that ran, the answers, and the messages that each request held."""
    results, ran = iter(message["content"] for message in chat if message["role"] == "tool"), []

    def recorded(name):
        def run(**args):
            ran.append((name, args))
            return next(results)

        schema = {"type": "object", "properties": {key: {} for each, args in everyone if each == name for key in args}}
        return StructuredTool(name=name, description=name, args_schema=schema, func=run)

    replies = [message for message in chat if message["role"] == "assistant"]
    with Server() as server:
        server.script(*(completion(each["content"], tool_calls=each.get("tool_calls")) for each in replies), THE_END)
        tools = [recorded(name) for name in sorted({name for name, _ in everyone})]
        agent = create(server.chat(), tools, system_prompt=chat[0]["content"], checkpointer=InMemorySaver())
        turns = [message for message in chat[:-1] if message["role"] == "user"]
        outputs = [agent.invoke({"messages": [turn]}, on("t")) for turn in turns]
    kept = [(each.type, each.content, getattr(each, "tool_calls", None)) for each in outputs[-1]["messages"]]
    sent = [[(each["role"], each.get("tool_call_id")) for each in request["messages"]] for request in server.requests]
    return ran, [output["messages"][-1].content for output in outputs], kept, sent


@pytest.mark.parametrize("number", range(50))
def test_a_chat_goes_as_it_does_with_create_agent(chats, number):
    everyone = [call for chat in chats for call in calls_in(chat)]
    ours, theirs = (replay(create, chats[number], everyone) for create in (create_preact, create_agent))
    assert ours[0] == calls_in(chats[number])
    assert ours == theirs
