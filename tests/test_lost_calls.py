"""A request whose reply never came counts against the limits, and nothing is sent for a run that was given up."""

import asyncio
import signal
import socket
import threading
import time
from contextlib import suppress

import pytest
from langchain_core.rate_limiters import InMemoryRateLimiter

from forelook import BestOfN, Budget, Model, ModelError, Tools, create_lats, create_preact
from forelook.testing import ScriptedModel
from support.graphs import answer, both_ways, invoke, look, on, use, wait_until
from support.metered import Provider
from support.server import DROP, Http, failure, usual


def judge(attempt):
    return 5


def test_cancelled_requests_count_and_what_is_left_still_buys_a_scored_answer(server, store):
    release = threading.Event()
    server.respond = lambda request: release.wait(60) and usual(request)
    graph = create_lats(server.model(), strategy=BestOfN(4), budget=Budget(calls=9), checkpointer=store)

    async def cancel_once():
        running = asyncio.ensure_future(graph.ainvoke("t", on("t")))
        await asyncio.to_thread(wait_until, lambda: len(server.requests) == 4)
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    asyncio.run(cancel_once())
    release.set()
    output = graph.invoke(None, on("t"))
    assert output["usage"]["lost_calls"] == 4
    assert output["usage"]["calls"] + 4 == len(server.requests) <= 9
    assert output["score"] is not None


@both_ways
@pytest.mark.parametrize(
    ("reply", "lost"), [(DROP, 1), (failure(504), 1), (Http(200, "{"), 1), (failure(429), 0), (failure(500), 0)]
)
def test_a_refusal_is_free_and_a_reply_that_went_missing_is_not(server, way, reply, lost):
    server.script(reply, answer("x"))
    usage = invoke(way, create_preact(server.model(), [look]), "t")["usage"]
    assert (usage["calls"], usage["lost_calls"]) == (1, lost)


@both_ways
def test_retries_of_lost_calls_end_at_the_limit(server, way):
    server.respond = lambda request: DROP
    output = invoke(way, create_preact(server.model(), [look], budget=Budget(calls=3)), "t")
    assert (output["stop_reason"], output["usage"]["lost_calls"], len(server.requests)) == ("budget", 3, 3)


def test_lost_calls_count_at_their_reservation_across_resumes(server, store):
    provider = Provider(draft_tokens=50_000)
    server.respond = lambda request: provider(request) and DROP
    model = server.model(retries=0, max_output_tokens=3000)
    graph = create_lats(model, judge, strategy=BestOfN(1), budget=Budget(tokens=10_000), checkpointer=store)
    for given in ("t", *[None] * 9):
        with suppress(ModelError):
            output = graph.invoke(given, on("t"))
    assert (output["stop_reason"], output["usage"]["lost_calls"]) == ("budget", provider.calls)
    assert 9000 < provider.tokens <= 10_000


def test_refusals_before_a_failure_are_not_lost_calls_after_it(server, store):
    server.script(failure(429), failure(401), answer("x"))
    graph = create_preact(server.model(), [look], checkpointer=store)
    with pytest.raises(ModelError):
        graph.invoke("t", on("t"))
    assert graph.invoke(None, on("t"))["usage"]["lost_calls"] == 0


@pytest.fixture
def dripping():
    """The address of a server that sends a byte at a time for ever."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def drip(connection):
            with connection, suppress(OSError):
                connection.recv(1 << 16)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 9999\r\n\r\n")
                while listener.fileno() >= 0:
                    connection.sendall(b" ")
                    time.sleep(0.02)

        def serve():
            with suppress(OSError):
                while True:
                    threading.Thread(target=drip, args=(listener.accept()[0],), daemon=True).start()

        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


@both_ways
def test_timeout_is_for_the_whole_request(dripping, way):
    with pytest.raises(ModelError, match="timed out"):
        invoke(way, create_preact(Model("openai:m", base_url=dripping, timeout=0.3, retries=0), [look]), "t")


@both_ways
def test_seconds_end_a_request_that_is_under_way(dripping, way):
    graph = create_preact(Model("openai:m", base_url=dripping, retries=0), [look], budget=Budget(seconds=1))
    output = invoke(way, graph, "t")
    assert (output["stop_reason"], output["usage"]["calls"]) == ("budget", 0)


@both_ways
def test_waiting_for_a_rate_limiter_is_no_timeout(server, way):
    chat = server.chat(rate_limiter=InMemoryRateLimiter(requests_per_second=3, check_every_n_seconds=0.01))
    graph = create_lats(Model(chat, timeout=2), judge, strategy=BestOfN(9), budget=Budget(calls=9))
    usage = invoke(way, graph, "t")["usage"]
    assert usage["calls"] + usage["lost_calls"] == 9 >= len(server.requests)
    assert usage["calls"] > 6


@both_ways
def test_a_call_that_is_still_queued_when_time_is_up_sends_nothing(server, way):
    limiter = InMemoryRateLimiter(requests_per_second=1e-6, check_every_n_seconds=0.01)
    graph = create_lats(server.chat(rate_limiter=limiter), judge, strategy=BestOfN(3), budget=Budget(seconds=0.3))
    assert invoke(way, graph, "t")["usage"]["lost_calls"] == 0
    limiter.available_tokens = limiter.max_bucket_size = 9
    time.sleep(0.2)
    assert server.requests == []


@pytest.mark.parametrize("stream_mode", ["values", "custom"])
def test_no_request_starts_after_a_keyboard_interrupt(server, stream_mode):
    def busy(request):
        if len(server.requests) >= 3 and not interrupted:
            interrupted.append(threading.main_thread().ident)
            signal.pthread_kill(interrupted[0], signal.SIGINT)
        wait_until(lambda: interrupted)
        return failure(429, headers={"Retry-After": "1"})

    interrupted, server.respond = [], busy
    graph = create_lats(server.model(), judge, strategy=BestOfN(9), concurrency=3)
    with pytest.raises(KeyboardInterrupt):
        list(graph.stream("t", stream_mode=stream_mode))
    time.sleep(1.5)
    assert len(server.requests) == 3


@both_ways
def test_a_search_in_a_tool_that_timed_out_stops(server, way):
    release, ended = threading.Event(), threading.Event()
    server.respond = lambda request: release.wait(60) and usual(request)
    search = create_lats(server.model(), strategy=BestOfN(9), concurrency=1)

    def think(task: str) -> str:
        """Think hard."""
        try:
            return search.invoke(task)["answer"]
        finally:
            ended.set()

    agent = create_preact(ScriptedModel([use("think", task="t"), answer("x")]), Tools([think], timeout=0.5))
    if way == "sync":
        output = agent.invoke("t")
    else:  # `asyncio.run` would wait for the tool's thread.
        loop = asyncio.new_event_loop()
        output = loop.run_until_complete(agent.ainvoke("t"))
        loop.close()
    release.set()
    assert ended.wait(60) and "timed out" in output["steps"][0]["observation"]
    assert len(server.requests) <= 1
