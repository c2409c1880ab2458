"""Whatever a tool does, the agent gets an observation."""

import asyncio
import datetime
import threading

import pytest
from langchain_core.documents import Document
from langchain_core.tools import BaseTool, tool
from pydantic import BaseModel, Field

from forelook import Action, Tools, UsageError, create_lats, create_preact
from forelook.testing import ScriptedModel
from support.graphs import answer, both_ways, invoke, look, use


def observed(tools, *actions, way="sync"):
    output = invoke(way, create_preact(ScriptedModel([*actions, answer("done")]), tools), {"task": "t"})
    assert output["answer"] == "done"
    return [step["observation"] for step in output["steps"][:-1]]


def add(a: int, b: int = 1) -> int:
    return a + b


@both_ways
def test_every_kind_of_tool_works_both_ways(way):
    async def later(text):
        return text + "!"

    @tool
    async def shout(text: str) -> str:
        """Shout."""
        return text.upper()

    class Clock(BaseTool):
        name: str = "clock"
        description: str = "The time."

        def _run(self):
            return "noon"

    actions = use("add", a=2), use("later", text="hi"), use("shout", text="hi"), use("clock")
    assert observed([add, later, shout, Clock()], *actions, way=way) == ["3", "hi!", "HI", "noon"]


def test_arguments_are_checked_against_the_schema():
    seen = observed(
        [add], use("add", a="2", b=3), use("add", a="two"), use("add", b=1), use("add", a=1, c=2), use("sub")
    )
    assert seen[0] == "5"
    causes = ["'two' is not of type 'integer'", "'a' is a required", "'c' was unexpected", "The tools are: add, finish"]
    assert all(text.startswith("Error") and cause in text for text, cause in zip(seen[1:], causes, strict=True))


def test_an_answer_that_is_not_text_becomes_text():
    assert create_preact(ScriptedModel([answer(42)]), []).invoke({"task": "t"})["answer"] == "42"


@both_ways
@pytest.mark.parametrize("error", [ValueError("no tea"), SystemExit("no tea"), TimeoutError("no tea")])
def test_a_tool_that_raises_gives_an_error_observation(way, error):
    def brew():
        raise error

    assert observed([brew], use("brew"), way=way) == [f"Error: {type(error).__name__}: no tea"]


@both_ways
def test_a_tool_that_hangs_times_out(way):
    over = threading.Event()

    def block():
        over.wait()

    async def sleep():
        await asyncio.Event().wait()

    seen = observed(Tools([block, sleep], timeout=0.05), use("block"), use("sleep"), way=way)
    over.set()
    assert all("timed out after 0.05 s" in text for text in seen)


def wait_for(event: threading.Event):
    event.wait()


class Cup(BaseModel):
    size: int


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (None, "(no output)"),
        ({"茶": [1, None]}, '{"茶": [1, null]}'),
        (b"\xfftea", "\\xfftea"),
        (Cup(size=2), '{"size": 2}'),
        ([datetime.date(2020, 1, 2)], '["2020-01-02"]'),
        ({(1, 2): 3}, "{(1, 2): 3}"),
        ("lone \ud800", "lone \ufffd"),
    ],
    ids=ascii,
)
def test_a_result_that_is_not_text_becomes_text(result, text):
    def give():
        return result

    assert observed([give], use("give")) == [text]


def test_a_huge_observation_is_clipped_with_a_marker():
    (seen,) = observed([look], use("look", query="x" * 100_000 + "END"))
    assert len(seen) < 8100
    assert "characters left out" in seen
    assert seen.endswith("END")


def test_a_key_in_the_environment_does_not_reach_an_observation(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "0123456789abcdef")
    assert observed([look], use("look", query="0123456789abcdef")) == ["found ***"]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Tools([add, add]), "already a tool named 'add'"),
        (lambda: Tools([3]), "not int"),
        (lambda: Tools([lambda config: 1]), "Rename that parameter"),
        (lambda: Tools([wait_for]), "must take JSON data"),
        (lambda: Tools([add], safe_to_repeat=["ad"]), "names 'ad'"),
        (lambda: create_preact("openai:m", [add], approve=["ad"]), "names 'ad'"),
        (lambda: create_preact("openai:m", [add], approve="add"), "takes a list"),
        (lambda: create_preact("openai:m", add), "list of tools"),
    ],
)
def test_a_mistake_in_the_tools_is_named(attempt, cause):
    with pytest.raises(UsageError, match=cause):
        attempt()


class Address(BaseModel):
    city: str
    floor: int = 0


class Parcel(BaseModel):
    sender: str = Field("nobody", alias="from")


@tool(args_schema=Parcel)
def post(sender: str = "nobody") -> str:
    """Post a parcel."""
    return sender


@tool
def deploy(config: str = "default") -> str:
    """Deploy."""
    return config


def visit(address: Address, rooms: list[int] | None = None, nights: int | None = None, code: str | int = "") -> str:
    return repr([address.city, address.floor, rooms, nights, code])


def ping() -> str:
    return "pong"


@both_ways
@pytest.mark.parametrize(
    ("action", "result"),
    [
        (use("deploy", config="prod"), "prod"),
        (use("post", sender="Ada"), "Ada"),
        (use("visit", address='{"city": "Oslo", "floor": "2"}'), "['Oslo', 2, None, None, '']"),
        (use("visit", address={"city": "Oslo"}, rooms="[1, 2]", nights="5"), "['Oslo', 0, [1, 2], 5, '']"),
        (use("visit", address={"city": "Oslo"}, code="007"), "['Oslo', 0, None, None, '007']"),
    ],
)
def test_an_argument_arrives_as_it_was_meant(way, action, result):
    assert observed([post, deploy, visit], action, way=way) == [result]


@pytest.mark.parametrize(
    ("action", "named"),
    [
        (use("visit", address={"city": "Oslo", "flor": 2}), "flor"),
        (use("visit", address={"city": "Oslo"}, nights="5.5"), "nights"),
        (use("ping", host="example"), "host"),
        (use("post", form="Ada", to="Bo"), "form"),
    ],
)
def test_an_argument_that_would_be_lost_is_an_error(action, named):
    (seen,) = observed([post, visit, ping], action)
    assert (seen.startswith("Error:"), named in seen) == (True, True)


def test_required_arguments_are_marked_in_the_prompt():
    model = ScriptedModel([answer("done")])
    create_preact(model, [add]).invoke("t")
    assert "Required: a" in model.prompts[0]


@pytest.mark.parametrize(
    ("result", "parts"),
    [
        ([Document("Tea.", metadata={"page": 7}), Document("Milk.")], ["Tea.", '"page": 7', "Milk."]),
        ((number for number in (11, 22)), ["[11, 22]"]),
        ([{"type": "text", "text": "Tea.", "rank": 7}], ["Tea.", '"rank": 7']),
        (object(), ["Error:", "neither text nor JSON"]),
    ],
)
def test_a_result_is_shown_whole_or_is_an_error(result, parts):
    def give():
        return result

    (seen,) = observed([give], use("give"))
    assert [part for part in parts if part not in seen] == []


@pytest.mark.parametrize(("max_chars", "whole"), [(None, False), (20_000, True)])
def test_the_app_sets_how_much_of_a_result_is_kept_and_is_told_of_a_cut(max_chars, whole):
    def retrieve():
        return [Document(letter * 3000) for letter in "abcde"]

    tools, script = Tools([retrieve], side_effects=False, max_chars=max_chars), [use("retrieve"), answer("done")]
    output = create_preact(ScriptedModel(script), tools).invoke("t")
    assert ("c" * 3000 in output["steps"][0]["observation"]) == whole
    search = create_lats(lambda attempt, count: [Action("retrieve", {})], lambda attempt: 5, env=tools)
    for warnings in (output["warnings"], search.invoke("t", context={"depth": 1})["warnings"]):
        assert any("max_chars" in warning for warning in warnings) != whole
