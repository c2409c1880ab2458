"""Ollama's habits, imitated: it cuts a long prompt with no error, and some schemas crash it."""

from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from forelook import Beam, BestOfN, Model, ModelError, create_lats, create_preact
from support.graphs import answer, both_ways, invoke, look, on, use
from support.providers import both_givens, on_providers
from support.server import Http, completion, failure, prompt_of, tool_calls, usual

TASK = "Find the word that the pages hide."


def reader(text):
    def read(page: int) -> str:
        """Read a page."""
        return f"Page {page}. {text}"

    return read


def reading(pages):
    """A model that reads each page in turn. If it cannot see the task, it does something else."""

    def respond(request):
        last = prompt_of({"messages": [turn for turn in request["messages"] if turn["role"] != "system"]})
        page = int(last.rpartition("Page ")[2].partition(".")[0]) + 1 if "Page " in last else 0
        if TASK not in prompt_of(request) or page == pages:
            said = "done" if TASK in prompt_of(request) else "What was the task?"
            return said if "tools" in request else answer(said)
        return tool_calls(("read", {"page": page})) if "tools" in request else use("read", page=page)

    return respond


@on_providers("ollama", "ollama-v1")
@pytest.mark.parametrize("tool_calling", ["text", "native"])
@pytest.mark.parametrize(
    ("text", "pages"),
    [("the kettle sings " * 300, 6), ("the kettle sings " * 30, 32), ("7" * 3000, 8), ("茶壶唱歌" * 900, 8)],
    ids=["long", "short", "digits", "chinese"],
)
def test_the_task_stays_when_a_history_outgrows_a_window_that_was_not_given(provider, tool_calling, text, pages):
    provider.window, provider.respond = 4096, reading(pages)
    graph = create_preact(provider.named(), [reader(text)], tool_calling=tool_calling, max_steps=40)
    output = graph.invoke({"task": TASK})
    assert (output["answer"], len(output["steps"])) == ("done", pages + 1)
    assert all(TASK in prompt_of(request) for request in provider.requests)
    assert output["usage"]["calls"] == len(provider.answers) <= pages + 3
    if provider.kind == "ollama-v1":
        assert ["window" in warning for warning in output["warnings"]] == [True]


@on_providers("compatible")
@both_ways
def test_another_server_that_drops_turns_is_noticed_by_its_count(provider, way, store):
    provider.window, provider.respond = 4096, reading(6)
    graph = create_preact(provider.named(), [reader("the kettle sings " * 300)], checkpointer=store)
    output = invoke(way, graph, {"task": TASK}, on("t"))
    assert (output["answer"], len(output["steps"]), output["usage"]["calls"]) == ("done", 7, 8)
    assert ["window" in warning for warning in output["warnings"]] == [True]


@on_providers("ollama", "ollama-v1", "compatible")
def test_a_history_that_fits_is_left_whole(provider):
    provider.window, provider.respond = 32_000, reading(8)
    output = create_preact(provider.named(), [reader("the kettle sings " * 300)]).invoke({"task": TASK})
    assert (output["answer"], output["warnings"], provider.arrived) == ("done", [], 9)
    assert prompt_of(provider.requests[-1]).count("the kettle sings") == 8 * 300


@pytest.mark.parametrize("counts", [[1500] * 5, [1500, 40, 50, 60, 70]])
def test_a_count_that_is_fixed_or_leaves_out_the_cache_is_no_sign_of_a_cut(server, counts):
    remaining = iter(counts)
    server.respond = lambda request: completion(reading(4)(request), usage=(next(remaining), 5))
    output = create_preact(server.model(), [reader("the kettle sings " * 100)]).invoke({"task": TASK})
    assert (output["answer"], output["warnings"], len(server.requests)) == ("done", [], 5)


@on_providers("ollama", "ollama-v1", "compatible")
def test_a_task_that_is_cut_is_not_answered(provider):
    provider.window = 4096
    with pytest.raises(ModelError, match=r"too long.*larger window"):
        create_lats(provider.named(), strategy=Beam(1)).invoke({"task": "the kettle sings " * 3000})


@on_providers("ollama")
@both_givens
def test_ollama_is_sent_the_window(provider, given):
    create_preact(provider.model(given, window=9000), [look]).invoke({"task": "t"})
    assert {request["window"] for request in provider.requests} == {9000}


@on_providers("ollama")
def test_the_window_goes_beside_bound_options(provider):
    model = Model(provider.chat().bind(options={"seed": 7}), window=9000)
    create_preact(model, [look], max_steps=1).invoke({"task": "t"})
    assert provider.requests[0]["body"]["options"] == {"seed": 7, "num_ctx": 9000}


@on_providers("ollama")
def test_a_clients_own_window_is_kept_to(provider):
    provider.respond = reading(6)
    output = create_preact(provider.chat(num_ctx=4096), [reader("the kettle sings " * 300)]).invoke({"task": TASK})
    assert (output["answer"], provider.arrived) == ("done", 7)


class Parcel(BaseModel):
    code: Annotated[str, Field(pattern=r"^\d{5}$")]
    pattern: Annotated[str, Field(pattern=r"^(\d+\s)*$")] = ""
    note: Annotated[str, Field(max_length=10_000)] = ""


@on_providers("ollama", "ollama-v1")
def test_a_tools_schema_is_loosened_and_its_arguments_are_still_checked(provider):
    def send(parcel: Parcel) -> str:
        """Send a parcel."""
        return "sent"

    provider.script(use("send", parcel={"code": "12345", "pattern": "x"}), use("send", parcel={"code": "12345"}))
    output = create_preact(provider.named(), [send], max_steps=2).invoke({"task": "t"})
    assert [step["observation"][:5] for step in output["steps"]] == ["Error", "sent"]
    assert provider.arrived == 2
    assert "^[0-9]{5}$" in str(provider.requests[0]["schema"])


@on_providers("ollama", "ollama-v1")
def test_an_answers_schema_that_is_loosened_is_also_given_in_words(provider):
    provider.script({"code": "12345"})
    graph = create_lats(provider.named(), lambda a: 5, response_format=Parcel, strategy=BestOfN(1))
    assert graph.invoke({"task": "t"})["structured_response"] == Parcel(code="12345")
    (request,) = provider.requests
    assert (list(request["schema"]["properties"]), "10000" in prompt_of(request)) == (list(Parcel.model_fields), True)


def test_native_tools_are_loosened_for_a_server_that_cannot_compile_them(server):
    def send(note: Annotated[str, Field(max_length=10_000)]) -> str:
        """Send a note."""
        return "sent"

    refusal = failure(400, "Failed to initialize samplers: failed to parse grammar")
    server.respond = lambda request: refusal if "10000" in str(request["tools"]) else usual(request, steps=1)
    output = create_preact(server.chat(), [send]).invoke({"task": "t"})
    assert (output["steps"][0]["observation"], len(server.requests)) == ("sent", 3)


def test_a_failure_in_the_middle_of_its_stream_is_a_lost_call_and_is_retried(server):
    done = {"message": {"role": "assistant", "content": "Score: 8"}, "done": True, "done_reason": "stop"}
    server.script(Http(200, {"error": "unexpected EOF"}), Http(200, done))
    graph = create_lats(lambda a, n: ["x"], Model("ollama:m", base_url=server.url), strategy=Beam(1))
    output = graph.invoke({"task": "t"})
    assert (output["score"], output["usage"]["lost_calls"]) == (8, 1)
