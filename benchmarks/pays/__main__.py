"""python -m benchmarks.pays: each strategy at equal calls, and ReAct against PreAct."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from forelook import MCTS, Attempt, Beam, BestFirst, BestOfN, Budget, ForelookError, Model, Verdict, evaluate
from forelook.evaluation.cases import Case

from .draws import SharedDraws
from .families import FAMILIES, puzzles
from .questions import questions
from .tables import Row, table

CALLS = 9
"""What the default search, `Beam()`, takes when each candidate is one call and the judge is a function."""
STRATEGIES = {
    "one sample": BestOfN(1),
    "BestOfN": BestOfN(CALLS),
    "Beam": Beam(),
    "BestFirst": BestFirst(),
    "MCTS": MCTS(),
}
STEPS = 5
SIZES = {"order": 24, "sentence": 12, "database": 9}
_MOST = 200

Part = tuple[list[Case], dict[str, dict[str, Any]]]


def searches(family: str, split: str, count: int) -> Part:
    tasks = puzzles(family, split, count)
    checks = {puzzle.task: puzzle.check for puzzle in tasks}

    def judge(attempt: Attempt) -> Verdict:
        return checks[attempt.task](attempt.text)

    def grade(attempt: Attempt) -> float:
        return (judge(attempt).score or 0) / 10

    def verify(attempt: Attempt) -> bool:
        return grade(attempt) == 1

    options = {"judge": judge, "verify": verify, "proposals": "sample", "budget": Budget(calls=CALLS)}
    cases = [Case(f"{family}-{number}", puzzle.task, grade) for number, puzzle in enumerate(tasks)]
    return cases, {name: {"strategy": strategy, **options} for name, strategy in STRATEGIES.items()}


def agents(split: str, count: int, folder: Path) -> Part:
    cases = [
        Case(
            f"{each.kind}-{number}", each.task, each.grade, env=each.database, max_steps=STEPS, reference=each.expected
        )
        for number, each in enumerate(questions(split, count, folder))
    ]
    return cases, {"ReAct": {"style": "react"}, "PreAct": {"style": "preact"}}


def run(part: str, options: argparse.Namespace, model: Model) -> list[Row]:
    out = options.out / options.split
    if part == "database":
        cases, arms = agents(options.split, _MOST, out / "databases")
    else:
        cases, arms = searches(part, options.split, _MOST)
    limit = options.limit or SIZES[part]
    # Two questions can read alike, and the styles share no prompt, so only the searches share their draws.
    asked = model if part == "database" else SharedDraws(options.model, options.base_url)
    report = evaluate(cases, arms, model=asked, out=out / part, limit=limit, concurrency=1, progress=_show(part))
    for warning in report["warnings"]:
        print(warning, file=sys.stderr)
    rows: list[Row] = report["results"]
    return rows


def _show(part: str) -> Callable[[str, int, int], None]:
    return lambda stage, done, total: print(f"{part}: {done} of {total} runs", end="\r", file=sys.stderr)


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {_MOST}")
    return int(text)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pays", description=__doc__)
    parser.add_argument("--model", default="local", help="local, openai:NAME or PROVIDER:NAME")
    parser.add_argument("--base-url", help="the address of an OpenAI-compatible server")
    parser.add_argument("--split", choices=("dev", "test"), default="test", help="tune on dev only")
    parser.add_argument("--parts", choices=SIZES, nargs="+", default=list(SIZES))
    parser.add_argument("--limit", type=_count, help="tasks in each part, in place of 24, 12 and 9")
    parser.add_argument("--out", type=Path, default=Path(".forelook/pays"), help="run again with it to resume")
    options = parser.parse_args(arguments)
    try:
        model = Model(options.model, base_url=options.base_url)
        results = {part: run(part, options, model) for part in options.parts}
    except (ForelookError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command to go on.")

    print(f"\n{model.name}, {options.split} split")
    for part, rows in results.items():
        if part in FAMILIES:
            print(table(part, rows, ("one sample", "BestOfN")))
    if rows := results.get("database", []):
        print(table("database", rows, ("ReAct",)))
        if recovery := [row for row in rows if not row["id"].startswith("plain")]:
            print(table("database, where the obvious query fails", recovery, ("ReAct",)))


if __name__ == "__main__":
    main()
