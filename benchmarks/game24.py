"""Each strategy on GPT-4's recorded proposals and values for 100 Game of 24 puzzles.

python -m benchmarks.game24 DATA_FOLDER

A replay can only expand what the recorded beam search expanded. Every other node is a dead end, which spares any other
strategy the cost of exploring it.
"""

import ast
import json
import operator
import re
import sys
from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from forelook import MCTS, Attempt, Beam, BestFirst, Steps, create_lats

SETUPS: dict[str, tuple[Beam | BestFirst | MCTS, bool]] = {
    "Beam": (Beam(depth=4, branch_factor=50, beam_size=5), False),
    "Beam, verify": (Beam(depth=4, branch_factor=50, beam_size=5), True),
    "BestFirst, verify": (BestFirst(depth=4, branch_factor=50, expansions=1000), True),
    "MCTS, verify": (MCTS(depth=4, branch_factor=50, rollouts=1000, reflect=False), True),
    "MCTS, parallel=4": (MCTS(depth=4, branch_factor=50, rollouts=1000, reflect=False, parallel=4), True),
    "MCTS, 4 rollouts": (MCTS(depth=4, branch_factor=50, rollouts=4, reflect=False), True),
    "the same, at once": (MCTS(depth=4, branch_factor=50, rollouts=4, reflect=False, parallel=4), True),
}
"""A strategy, and whether it is given `verify`."""

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


def _value(node: ast.expr) -> Fraction:
    if isinstance(node, ast.BinOp):
        return Fraction(_OPERATORS[type(node.op)](_value(node.left), _value(node.right)))
    return Fraction(ast.literal_eval(node))


def makes_24(numbers: str, line: str) -> bool:
    """Whether a line is an expression that uses each of the numbers once and comes to 24."""
    expression = line.lower().removeprefix("answer:").partition("=")[0].strip()
    if sorted(re.findall(r"\d+", expression)) != sorted(numbers.split()):
        return False
    try:
        return _value(ast.parse(expression, mode="eval").body) == 24
    except (SyntaxError, ValueError, TypeError, KeyError, ZeroDivisionError):
        return False


class Recording:
    """One puzzle's log as a proposer and a judge, which count their calls."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.numbers: str = record["steps"][0]["x"]
        self.calls = 0
        self._next: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._scores: dict[tuple[str, ...], float] = {}
        for level in record["steps"]:
            for text, value in zip(level["new_ys"], level["values"], strict=True):
                path = tuple(line.strip() for line in text.removesuffix("\n").split("\n"))
                self._next[path[:-1]].append(path[-1])
                self._scores.setdefault(path, value / 6)  # The log gives a repeated path's second copy 0.

    def propose(self, attempt: Attempt, n: int) -> list[str]:
        self.calls += 1
        return self._next[tuple(attempt.steps)]

    def judge(self, attempt: Attempt) -> float:
        self.calls += 1
        return self._scores[tuple(attempt.steps)]


@dataclass(frozen=True)
class Result:
    right: bool
    calls: int


def play(record: dict[str, Any], strategy: Beam | BestFirst | MCTS, verified: bool) -> Result:
    log = Recording(record)
    verify = (lambda attempt: makes_24(attempt.task, attempt.text)) if verified else None
    graph = create_lats(log.propose, log.judge, strategy=strategy, env=Steps(), verify=verify, concurrency=1)
    answer = graph.invoke({"task": log.numbers})["answer"]
    assert answer is not None
    return Result(makes_24(log.numbers, answer.splitlines()[-1]), log.calls)


def measure(data: Path) -> dict[str, dict[str, int]]:
    (log,) = (data / "game24").glob("*.json")
    records = json.loads(log.read_text(encoding="utf-8"))
    published = [any(info["r"] for info in record["infos"]) for record in records]
    table = {}
    for name, setup in SETUPS.items():
        results = [play(record, *setup) for record in records]
        solvable = [result for result, solved in zip(results, published, strict=True) if solved]
        table[name] = {
            "right of 100": sum(result.right for result in results),
            "calls on 100": sum(result.calls for result in results),
            "right of 69": sum(result.right for result in solvable),
            "calls on 69": sum(result.calls for result in solvable),
        }
    return table


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for setup_name, row in measure(Path(sys.argv[1])).items():
        print(f"{setup_name:18}", *(f"{label}: {number:5,}" for label, number in row.items()), sep="   ")
