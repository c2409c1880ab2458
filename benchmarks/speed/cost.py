"""CPU, stored bytes and memory, with a model that answers at once."""

import compileall
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

from langchain_core.messages import AIMessage

import forelook
from forelook import Beam, BestFirst, Budget, Database, Shell, create_lats, create_preact, open_store
from forelook.environments.sql.demo_shop import create_shop
from forelook.testing import FunctionModel

from .measuring import Figure, medians, new_thread
from .peers import send_graph
from .scripted import look, reply_to

_UNLIMITED = Budget(calls=None)
_ENVIRONMENTS = {
    "Scratch Database": ("sql", "query", "INSERT INTO orders (tea_id, city, quantity) VALUES (1, 'Leeds', {})"),
    "Shell": ("bash", "command", "echo 'This is line number {} of the notes.' | tee -a /tmp/notes.txt"),
}


class _Instant(FunctionModel):
    def _record(self, messages: Any) -> str:
        """Keeps no prompts, which would be most of the memory measured."""
        return "\n\n".join(message.content for message in messages)

    def bind_tools(self, *args: Any, **options: Any) -> Self:
        return self


def cpu(store: Any) -> Iterator[Figure]:
    from langchain.agents import create_agent

    model, turns = _Instant(function=reply_to), itertools.count(1)

    def call_tool(prompt: str) -> AIMessage:
        call = {"name": "look", "args": {"query": f"item {(turn := next(turns))}"}, "id": str(turn)}
        return AIMessage("Go on.", tool_calls=[call] if turn % 30 else [])

    search = create_lats(model, strategy=Beam(10, 3, 2), budget=_UNLIMITED, checkpointer=store)
    bare = send_graph(model, store, 10)
    agent = create_preact(model, [look], max_steps=30, checkpointer=store)
    theirs = create_agent(_Instant(function=call_tool), [look], checkpointer=store)
    contestants = {
        "search": lambda: search.invoke({"task": "A task."}, new_thread()),
        "bare": lambda: bare.invoke({"task": "A task.", "depth": 0, "beam": [""]}, new_thread()),
        "agent": lambda: agent.invoke({"task": "A task."}, new_thread()),
        "theirs": lambda: theirs.invoke({"messages": [{"role": "user", "content": "A task."}]}, new_thread()),
    }
    times = medians(contestants, 25, time.process_time)
    yield Figure("CPU for a call ÷ a bare `Send` graph's", times["search"] / times["bare"], at_most=2)
    yield Figure("CPU for a PreAct step ÷ `create_agent`'s", times["agent"] / times["theirs"], at_most=2)


def _acting_in(kind: str, size: int, store: Any, folder: Path) -> Any:
    """An agent that changes something at every step, so that its snapshot grows."""
    numbers = itertools.count()

    def reply(prompt: str) -> dict[str, Any]:
        tool, argument, text = _ENVIRONMENTS[kind]
        return {**reply_to(prompt), "action": {"tool": tool, "args": {argument: text.format(next(numbers))}}}

    env = Shell() if kind == "Shell" else Database(create_shop(folder / f"shop-{size}.db"), scratch=True)
    return create_preact(_Instant(function=reply), env, max_steps=size, budget=_UNLIMITED, checkpointer=store)


def _graph(kind: str, size: int, store: Any, folder: Path) -> Any:
    if kind in _ENVIRONMENTS:
        return _acting_in(kind, size, store, folder)
    if kind == "PreAct":
        return create_preact(_Instant(function=reply_to), [look], max_steps=size, budget=_UNLIMITED, checkpointer=store)
    strategy = Beam(size // 10, 5, 2) if kind == "Beam" else BestFirst(1000, 4, size // 4)
    return create_lats(_Instant(function=reply_to), strategy=strategy, budget=_UNLIMITED, checkpointer=store)


def _one_run(kind: str, size: int) -> list[float]:
    """CPU seconds, stored bytes and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        _graph(kind, 20, None, Path(folder)).invoke({"task": "Warming up."})
        with open_store(Path(folder, "runs.db")) as store:
            graph, began = _graph(kind, size, store, Path(folder)), time.process_time()
            output = graph.invoke({"task": "A task."}, new_thread())
            seconds = time.process_time() - began
        assert size - 5 <= len(output.get("tree") or output["steps"]) <= size
        # `getrusage` would report the peak of the process that started this one.
        peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
        return [seconds, Path(folder, "runs.db").stat().st_size, peak]


def _small_and_large(kind: str, size: int) -> list[list[float]]:
    runs = ([sys.executable, "-m", __name__, kind, str(count)] for count in (size, size * 10))
    return [json.loads(subprocess.check_output(command)) for command in runs]


def snapshots() -> Iterator[Figure]:
    for kind in _ENVIRONMENTS:
        small, large = _small_and_large(kind, 50)
        yield Figure(f"{kind}, 500 steps ÷ 50: stored bytes", large[1] / small[1], at_most=15)
        yield Figure(f"{kind}, 500 steps: stored MB", large[1] / 1e6)


def growth() -> Iterator[Figure]:
    for kind, size, unit in (("Beam", 200, "nodes"), ("BestFirst", 200, "nodes"), ("PreAct", 100, "steps")):
        small, large = _small_and_large(kind, size)
        what = f"{kind}, {size * 10:,} {unit}"
        yield Figure(f"{what} ÷ {size}: CPU", large[0] / small[0], at_most=15)
        yield Figure(f"{what} ÷ {size}: stored bytes", large[1] / small[1], at_most=15)
        yield Figure(f"{what}: peak memory in MB", large[2], at_most=400)


def imports() -> Iterator[Figure]:
    # Pip compiles what it installs, but nothing has compiled a checkout.
    compileall.compile_dir(Path(forelook.__file__).parent, quiet=2, rx=re.compile(r"/\."))
    lines = ("import langgraph.graph", "import forelook", "from forelook import create_lats, create_preact")
    times = medians({line: partial(subprocess.check_call, [sys.executable, "-c", line]) for line in lines}, 7)
    for line in lines[1:]:
        yield Figure(f"`{line}` ÷ `{lines[0]}`", times[line] / times[lines[0]], at_most=1.2)


if __name__ == "__main__":
    print(json.dumps(_one_run(sys.argv[1], int(sys.argv[2]))))
