"""Small things that many tests of the graphs need."""

import asyncio
import time

import pytest

both_ways = pytest.mark.parametrize("way", ["sync", "async"])


def invoke(way, graph, *args, **options):
    return graph.invoke(*args, **options) if way == "sync" else asyncio.run(graph.ainvoke(*args, **options))


def on(thread):
    return {"configurable": {"thread_id": thread}}


def events(graph, input, *args, **options):
    return list(graph.stream(input, *args, stream_mode="custom", **options))


def use(tool, *, expect=(), **fields):
    """An agent's reply. Keywords other than the reply's own fields are the tool's arguments."""
    own = {name: fields.pop(name) for name in ("thought", "matched", "reflection") if name in fields}
    predictions = [{"if": guess, "then": "go on"} for guess in expect]
    return {**own, "action": {"tool": tool, "args": fields}, "predictions": predictions}


def answer(text, **fields):
    return use("finish", answer=text, **fields)


def look(query: str) -> str:
    """Look something up."""
    return f"found {query}"


def letters(attempt, count):
    """A proposer whose candidates spell out their path: a, b, then aa, ab, and so on."""
    return [attempt.text + letter for letter in "abcdefghij"[:count]]


def by_text(output):
    return {node["text"]: node for node in output["tree"]}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def holds(new, old):
    """Whether all of an old value is in a new one, which may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def own_usage(output):
    """The usage of a run that lost no call and made no nested one."""
    usage = dict(output["usage"])
    assert (usage.pop("lost_calls"), usage.pop("nested")["calls"]) == (0, 0)
    return usage
