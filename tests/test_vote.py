"""`Vote`: what counts as the same answer, when it stops, and what it returns."""

import pytest
from pydantic import BaseModel

from forelook import Budget, Steps, UsageError, Vote, create_lats, render_report
from forelook.testing import ScriptedModel
from support.command import forelook
from support.graphs import both_ways, invoke, on
from support.server import completion


def replaying(replies, asked=None):
    left = list(replies)

    def propose(attempt, count):
        if asked is not None:
            asked.append(count)
        return [left.pop(0) for _ in range(count)]

    return propose


def tally(*replies, task="t", **options):
    strategy = Vote(len(replies), lead=len(replies), **options)
    return create_lats(replaying(replies), strategy=strategy).invoke(task)["tally"]


SAME = {
    "1000": [
        "1,000",
        "1000.0",
        "$1000",
        "So 10 * 100 = \\boxed{1{,}000}. Check: 5 + 5 = 10.",
        "\\[\n\\boxed{\\$1000.00}\n\\]",
        "The answer is 1000 dollars. That is 20 more than before.",
        "**Final Answer:**\n\n$1,000",
        "### Answer\n1000\n\nThat took 3 steps.",
        "First 5, then 7.\n#### 1000",
        "She has 5.\nSo she earns $1,000 every day.\n\nLet me know if you need more help!",
        "It takes **1000 hours** to fill 7 tanks.",
        "It takes 1000 hours to fill 3 tanks.",
        "Total = 10 * 100 = 1000",
        "x = 1000",
        "1 thousand",
        "答案是1000。",
        "The answer is 12. Wait, no: the answer is 1000.",
        "It comes to 1000.\nThis answer is correct.\nSo the total is 1000.",
    ],
    "0.5": ["1/2", "\\boxed{\\dfrac{1}{2}}", ".5", "The answer is $\\frac{2}{4}$."],
    "-3": ["−3", "The answer is -3.", "It falls to -3 degrees at night."],
    "paris": ["Paris", "The answer is **Paris**.", "The capital of France is Paris.", "\\boxed{\\text{Paris}}"],
    "b": ["B", "(B)", "The answer is B.", "Answer: B) 12 apples", "The answer is (B), because 3 is odd."],
    "yes": ["Yes.", "Yes, since 91 is 7 times 13.", "The answer is yes."],
}


@pytest.mark.parametrize("answer", SAME)
def test_the_ways_of_giving_one_answer_count_as_one(answer):
    found = {reply: next(iter(tally(reply, task="Fill 3 tanks."))) for reply in SAME[answer]}
    assert found == dict.fromkeys(SAME[answer], answer)


@pytest.mark.parametrize(
    "replies",
    [
        ("5", "-5", "0.5", "50", "5 million"),
        ("\\boxed{2\\sqrt{3}}", "\\boxed{3\\sqrt{3}}", "\\boxed{2}", "\\boxed{3}"),
        ("(1, 2)", "(2, 1)", "(3, 2)", "12", "2"),
        ("The answer is 3:30", "The answer is 4:30", "30"),
        ("The answer is x^2 + 1", "The answer is x^3 + 1"),
        ("It is prime.", "It is not prime."),
        ("Apollo 11", "Gemini 11"),
        ("The answer is 3 and 4", "The answer is 2 and 4"),
        ("12345678901234567890", "12345678901234567891"),
        ("C", "C++", "C#"),
    ],
)
def test_different_answers_stay_apart(replies):
    assert len(tally(*replies)) == len(replies)


def test_it_asks_at_once_for_as_many_as_could_settle_it_and_returns_a_whole_reply():
    asked, replies = [], ["So 7.", "Half of 16 is 8.", "The answer is 8", "", "8", "8.0", "never asked for"]
    output = create_lats(replaying(replies, asked), strategy=Vote()).invoke("Halve 16.")
    assert asked == [3, 2, 1]
    assert (output["answer"], output["stop_reason"], output["warnings"]) == ("Half of 16 is 8.", "agreed", [])
    assert next(iter(output["tally"].items())) == ("8", 4)
    assert "Vote settled" in render_report(output)


@both_ways
def test_a_model_is_sent_plain_calls_and_judges_nothing(way):
    model = ScriptedModel(["4"] * 3)
    output = invoke(way, create_lats(model, strategy=Vote(), budget=Budget(calls=3)), "2 + 2?")
    assert (model.prompts, output["tally"], output["score"]) == (["2 + 2?"] * 3, {"4": 3}, None)


def test_a_close_vote_warns_and_can_be_given_more(store):
    graph = create_lats(replaying("1212222"), strategy=Vote(4), checkpointer=store)
    output = graph.invoke("t", on("t"))
    assert (output["answer"], output["stop_reason"]) == ("1", "max_steps")
    assert output["warnings"][0].startswith("The vote was close: 2 for 1, 2 for 2")
    output = graph.invoke(None, on("t"), context={"n": 10})
    assert (output["answer"], output["tally"], output["warnings"]) == ("2", {"2": 5, "1": 2}, [])


def test_a_key_decides_what_is_the_same_and_none_casts_no_vote():
    def key(attempt):
        return None if attempt.text == "pass" else frozenset(map(float, attempt.text.split()))

    assert tally("1 2", "2 1.0", "pass", "3", key=key) == {"(1, 2)": 2, "(3)": 1}
    output = create_lats(replaying(["pass"] * 2), strategy=Vote(2, key=key)).invoke("t")
    assert output["answer"] == "pass" and "No reply cast a vote" in output["warnings"][0]
    with pytest.raises(UsageError, match="must return something hashable"):
        tally("1", key=lambda attempt: [1])


def test_a_typed_answer_votes_with_its_value_and_not_its_reasoning():
    class Solution(BaseModel):
        reasoning: str
        answer: float

    model = ScriptedModel([{"reasoning": why, "answer": 4} for why in "abc"])
    output = create_lats(model, strategy=Vote(), response_format=Solution).invoke("t")
    assert (output["tally"], output["structured_response"].answer) == ({"4": 3}, 4)


def test_a_reply_that_was_cut_off_casts_no_vote(server):
    replies = [completion("First take 12", finish="length")] * 2 + ["7"]
    server.respond = lambda request: replies.pop(0)
    output = create_lats(server.model(), strategy=Vote(3), concurrency=1).invoke("t")
    assert (output["answer"], output["tally"]) == ("7", {"7": 1})


def test_the_next_run_on_the_thread_has_no_tally_left_over(store):
    graph = create_lats(lambda a, n: ["1"] * n, lambda a: 5, checkpointer=store)
    assert graph.invoke("t", on("t"), context={"strategy": "vote"})["tally"] == {"1": 3}
    assert graph.invoke("t", on("t"))["tally"] is None


@pytest.mark.parametrize(
    ("options", "said"),
    [({"env": Steps()}, "whole answers"), ({"drop_similar": 0.9}, "drop_similar"), ({"stop_at": 9}, "stop_at")],
)
def test_what_makes_no_sense_in_a_vote_is_refused(options, said):
    with pytest.raises(UsageError, match=said):
        create_lats("openai:m", strategy=Vote(), **options)


def test_the_command_prints_the_tally(server, tmp_path):
    server.respond = lambda request: "It is \x1b[31m\\boxed{4}"
    options = ["--model", "openai:m", "--base-url", server.url, "--store", tmp_path / "runs.db"]
    ran = forelook("search", "2 + 2?", "--strategy", "vote", "--lead", 2, *options)
    assert "Votes:   2 for 4" in ran.out and "\x1b" not in ran.out and len(server.requests) == 2
