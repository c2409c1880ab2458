"""Budgets as each provider's server counts them, through its real LangChain client."""

import pytest
from genai_prices import Usage, calc_price

from forelook import Attempt, BestOfN, Budget, Model, create_lats, create_preact, model_judge
from support.graphs import both_ways, invoke, look
from support.providers import MAKERS, both_givens, on_providers
from support.server import DROP, failure, prompt_of, usual

LONG = "tea " * 30_000


def wordy(request):
    return {"score": 7} if '"score"' in prompt_of(request) else f"{usual(request)} {LONG}"


def spent(provider):
    return provider.usage["input_tokens"] + provider.usage["output_tokens"]


def priced(provider):
    """At the list's prices, from the server's own counts."""
    maker = {"responses": "openai", "gemini": "google", "converse": "aws", "bedrock": "aws"}.get(provider.kind)
    model = provider.provider.name.partition(":")[2]
    uses = (
        Usage(
            input_tokens=answer.tokens_in,
            output_tokens=answer.tokens_out,
            cache_read_tokens=answer.cache_read,
            cache_write_tokens=answer.cache_written,
        )
        for answer in provider.answers
    )
    return sum(float(calc_price(use, model, provider_id=maker or provider.kind).total_price) for use in uses)


HOSTED = [kind for kind in MAKERS if kind != "ollama"]


@on_providers()
@pytest.mark.parametrize(("given", "way"), [("name", "sync"), ("object", "async")])
def test_a_token_budget_holds_at_the_server(provider, given, way):
    provider.respond = wordy
    graph = create_lats(provider.model(given), strategy=BestOfN(6), budget=Budget(tokens=12_000))
    output = invoke(way, graph, {"task": "t"})
    assert all(request["limit"] for request in provider.requests)
    assert any(answer.finish == "length" for answer in provider.answers)
    assert output["usage"]["input_tokens"] + output["usage"]["output_tokens"] == spent(provider) <= 12_000
    assert output["score"] == 7


@on_providers(*HOSTED)
def test_a_cost_budget_holds_at_the_server(provider):
    provider.respond = wordy
    output = create_lats(provider.named(), strategy=BestOfN(6), budget=Budget(cost=0.03)).invoke({"task": "t"})
    assert any(answer.finish == "length" for answer in provider.answers)
    assert output["usage"]["cost"] == pytest.approx(priced(provider))
    assert priced(provider) <= 0.03


@on_providers("ollama", "ollama-v1")
def test_a_cost_budget_holds_at_an_apps_own_price(provider):
    provider.respond, budget = wordy, Budget(cost=0.01, prices={"tiny": (1, 1)})
    output = create_lats(provider.named(), strategy=BestOfN(6), budget=budget).invoke({"task": "t"})
    assert output["usage"]["cost"] == pytest.approx(spent(provider) / 1e6)
    assert 0 < spent(provider) <= 10_000


@on_providers()
def test_a_streamed_agent_is_limited_too(provider):
    provider.respond = lambda request: LONG
    graph = create_preact(provider.named(), [look], tool_calling="native", budget=Budget(tokens=6000))
    list(graph.stream({"messages": [("user", "t")]}, stream_mode="messages"))
    assert [request["stream"] for request in provider.requests] == [True]
    assert spent(provider) <= 6000


@on_providers()
def test_no_limit_is_sent_without_such_a_budget(provider):
    provider.script("hello")
    provider.chat().invoke("What does the client send by itself?")
    create_lats(provider.named(), strategy=BestOfN(1), budget=Budget(calls=5, seconds=600)).invoke({"task": "t"})
    assert len(provider.requests) == 3
    assert len({request["limit"] for request in provider.requests}) == 1


@on_providers()
@both_givens
def test_a_models_temperature_and_reply_limit_arrive(provider, given):
    model_judge(provider.model(given, temperature=0.25, max_output_tokens=77))(Attempt("t", "x"))
    (request,) = provider.requests
    # LangChain leaves out a temperature that a reasoning model would refuse.
    assert (request["limit"], request.get("temperature")) == (77, None if provider.kind == "responses" else 0.25)


@pytest.mark.parametrize(
    ("provider", "bound"),
    [
        ("ollama", {"options": {"seed": 7}}),
        ("ollama", {"options": {"num_predict": 50_000, "temperature": 1}}),
        ("gemini", {"generation_config": {"max_output_tokens": 50_000, "temperature": 1}}),
        ("converse", {"inference_config": {"maxTokens": 50_000, "temperature": 1}}),
        ("converse", {"maxTokens": 50_000}),
        ("bedrock", {"max_tokens": 50_000}),
        ("anthropic", {"max_tokens": 50_000}),
        ("responses", {"max_output_tokens": 50_000}),
    ],
    indirect=["provider"],
)
def test_what_an_app_has_bound_does_not_displace_the_limit(provider, bound):
    provider.respond = wordy
    model = Model(provider.chat().bind(**bound), temperature=0.25)
    create_lats(model, strategy=BestOfN(2), budget=Budget(tokens=12_000)).invoke({"task": "t"})
    assert 0 < spent(provider) <= 12_000
    assert provider.kind == "responses" or {request["temperature"] for request in provider.requests} == {0.25}


@on_providers("ollama")
def test_a_lower_limit_among_bound_options_is_kept(provider):
    chat = provider.chat().bind(options={"seed": 7, "num_predict": 200})
    create_lats(chat, lambda a: 5, strategy=BestOfN(1), budget=Budget(tokens=12_000)).invoke({"task": "t"})
    assert provider.requests[0]["body"]["options"] == {"seed": 7, "num_predict": 200}


@on_providers("openai", "gemini")
def test_a_client_that_would_buy_several_replies_buys_one(provider):
    create_lats(provider.chat(n=3), lambda a: 5, strategy=BestOfN(1), budget=Budget(tokens=9000)).invoke({"task": "t"})
    body = provider.requests[0]["body"]
    assert body.get("n", body.get("generationConfig", {}).get("candidateCount")) == 1


THINKING = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}


@pytest.mark.parametrize(
    ("provider", "settings", "bound"),
    [
        ("anthropic", THINKING, {}),
        ("anthropic", {}, THINKING),
        ("bedrock", {"model_kwargs": THINKING}, {}),
        ("converse", {"additional_model_request_fields": THINKING}, {}),
    ],
    indirect=["provider"],
)
def test_claudes_thinking_stays_below_the_limit(provider, settings, bound):
    chat = provider.chat(max_tokens=20_000, **settings).bind(**bound)
    for tokens in (100_000, 6000, 900):
        graph = create_lats(chat, lambda a: 5, strategy=BestOfN(1), budget=Budget(tokens=tokens))
        assert graph.invoke({"task": "t"})["answer"].startswith("draft")
    bodies = (request["body"].get("additionalModelRequestFields", request["body"]) for request in provider.requests)
    whole, lowered, none = (body["thinking"].get("budget_tokens") for body in bodies)
    assert (provider.arrived, whole, 1024 <= lowered < 5000, none) == (3, 10_000, True, None)
    assert THINKING["thinking"]["budget_tokens"] == 10_000


@on_providers(*HOSTED)
@pytest.mark.parametrize("stream_mode", [["values"], ["values", "messages"]], ids=["whole", "streamed"])
def test_cached_tokens_are_priced_at_their_own_rates(provider, stream_mode):
    provider.caching = True
    graph = create_preact(provider.named(), [look], tool_calling="native")
    *_, (_, output) = graph.stream({"messages": [("user", "tea " * 2000)]}, stream_mode=stream_mode)
    assert output["usage"]["input_tokens"] == provider.usage["input_tokens"]
    assert output["usage"]["cost"] == pytest.approx(priced(provider))
    assert sum(answer.cache_read for answer in provider.answers) > provider.usage["input_tokens"] / 2


@on_providers(*MAKERS)
@both_ways
def test_a_refusal_is_free_and_a_dropped_request_is_a_lost_call(provider, way):
    provider.script(failure(429), failure(503), DROP)
    output = invoke(way, create_lats(lambda a, n: ["x"], provider.chat(), strategy=BestOfN(1)), {"task": "t"})
    assert (output["usage"]["calls"], output["usage"]["lost_calls"], provider.arrived) == (1, 1, 4)


@on_providers(*MAKERS)
def test_requests_that_keep_being_dropped_stay_within_the_calls(provider):
    provider.respond = lambda request: DROP
    output = create_preact(provider.chat(), [look], budget=Budget(calls=3)).invoke({"task": "t"})
    assert (output["stop_reason"], provider.arrived) == ("budget", 3)
