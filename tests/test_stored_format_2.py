"""What format 2 stored still opens. Never regenerate these fixtures: a new format gets its own beside them.

Both runs in runs.sql had a scripted server. The search was stopped by a refused key after two of its three samples, and
the agent was paused by one of two parallel calls.
"""

import itertools
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langchain.tools import tool
from langgraph.types import Command, interrupt

from forelook import Adaptive, BestOfN, Verdict, Vote, create_lats, create_preact, open_store, render_report
from forelook.testing import FunctionModel
from support.command import forelook
from support.graphs import both_ways, events, holds, invoke, on
from support.metered import Provider
from support.server import results_in, tool_calls

FIXTURES = Path(__file__).parent / "fixtures" / "runs_v2"
TEA = {"type": "object", "properties": {"tea": {"type": "string"}}, "required": ["tea"]}
STRATEGIES = {"adaptive": Adaptive(7), "vote": Vote(7)}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,VEVB"}}


def search(server, **options):
    return create_lats(
        server.chat(), lambda a: len(a.value["tea"]), strategy=BestOfN(3), response_format=TEA, **options
    )


def agent(server, ran, **options):
    @tool(response_format="content_and_artifact")
    def photograph(shelf: str):
        """Take a picture."""
        ran.append(shelf)
        return [{"type": "text", "text": f"Shelf {shelf}."}, PICTURE], {"camera": 2}

    def confirm(what: str) -> str:
        return f"{what} {interrupt(what)}"

    return create_preact(server.chat(), [photograph, confirm], **options)


def counting(name, first, **options):
    """Two proposers count upwards between them, so no vote is settled and the newest candidate scores best."""
    numbers = itertools.count(first)
    proposers = [FunctionModel(lambda prompt: f"The answer is {next(numbers)}") for _ in range(2)]
    check = {"verify": lambda a: Verdict(int(a.text[-1]), "Go higher.")} if name == "adaptive" else {}
    return create_lats(proposers, strategy=STRATEGIES[name], concurrency=1, **check, **options)


def restored(fixture, folder):
    with closing(sqlite3.connect(folder / "old.db")) as connection:
        connection.executescript((FIXTURES / fixture).read_text(encoding="utf-8"))
    return folder / "old.db"


@pytest.fixture
def old_store(tmp_path):
    return restored("runs.sql", tmp_path)


@pytest.mark.parametrize("name", ["lats", "preact"])
def test_a_stored_run_is_shown_whole_and_its_output_renders(old_store, name):
    stored = json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))
    assert holds(forelook("show", name, "--store", old_store, "--json").json, stored)
    assert (stored["forelook"]["format"], "Which tea?" in render_report(stored)) == (2, True)


@both_ways
def test_a_typed_search_over_a_chat_resumes_from_its_receipts(old_store, server, way):
    server.script({"tea": "Assam"})
    with open_store(old_store) as store:
        output = invoke(way, search(server, checkpointer=store), None, on("lats"))
    assert (output["structured_response"], output["usage"]["calls"]) == ({"tea": "Longjing"}, 3)
    assert [each["content"] for each in server.requests[0]["messages"]] == [
        "Be brief.",
        [{"type": "text", "text": "Which tea?"}, PICTURE],
    ]


@both_ways
def test_an_agent_resumes_between_parallel_calls(old_store, server, way):
    ran = []
    server.script("Sencha.")
    with open_store(old_store) as store:
        output = invoke(way, agent(server, ran, checkpointer=store), Command(resume="yes"), on("preact"))
    assert (output["answer"], output["usage"]["calls"], ran) == ("Sencha.", 3, [])
    assert [message.artifact for message in output["messages"] if message.type == "tool"] == [
        *[{"camera": 2}] * 2,
        None,
    ]
    assert [result[-1] for result in results_in(server.requests[0])[:2]] == [PICTURE, PICTURE]
    assert results_in(server.requests[0])[2] == "Buy? yes"


@pytest.mark.parametrize("name", ["lats", "preact"])
def test_events_keep_their_names_and_fields(server, name):
    old = [json.loads(line) for line in (FIXTURES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]
    call = "photograph", {"shelf": "A", "predictions": [{"outcome": "empty", "if": "bare", "then": "go on"}]}
    server.script(*([{"tea": "a" * n} for n in (1, 2, 3)] if name == "lats" else [tool_calls(call), "Done."]))
    graph = search(server) if name == "lats" else agent(server, [])
    fields = {event["name"]: event["data"].keys() for event in events(graph, {"task": "t"})}
    assert old[0]["data"]["format"] == 2
    assert all(fields[event["name"]] >= event["data"].keys() for event in old)


def test_a_stored_lost_call_still_counts_at_its_reservation(tmp_path, server):
    """The run had one reply, a 429, a dropped request whose reply limit was 1,000 tokens, and a refused key."""
    restored("lost_calls.sql", tmp_path)
    usage = forelook("show", "capped", "--store", tmp_path / "old.db", "--json").json["usage"]
    assert (usage["calls"], usage["lost_calls"], usage["cost"]) == (1, 1, 0.00102)
    server.respond = provider = Provider(draft_tokens=9000)
    with open_store(tmp_path / "old.db") as store:
        graph = create_lats(server.chat(), lambda attempt: 5, strategy=BestOfN(40), checkpointer=store)
        assert graph.invoke(None, on("capped"))["stop_reason"] == "budget"
    assert 1500 < provider.tokens < 2000 - usage["output_tokens"]


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy_goes_on_from_what_it_had_remembered(tmp_path, name):
    """A budget of four calls stopped both runs, with the answers 0 to 3."""
    with open_store(restored("strategies.sql", tmp_path)) as store:
        output = counting(name, 4, checkpointer=store).invoke(None, on(name), context={"max_calls": 100})
    assert [node["text"][-1] for node in output["tree"]] == list("0123456")
    assert (output["usage"]["calls"], output["stop_reason"]) == (7, "max_steps")
    assert [node["source"] for node in output["tree"][:2]] == [0, 1]
    if name == "vote":
        assert output["tally"] == dict.fromkeys("0123456", 1)
    else:
        assert (output["score"], output["tree"][0]["check"]) == (6, {"score": 0, "reason": "Go higher."})
