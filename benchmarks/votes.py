"""What stopping a vote early costs and saves, on recorded answers of 11 reasoning models to AIME 2024.

python -m benchmarks.votes DATA_FOLDER

Each problem's answers are shuffled and handed to `create_lats` in that order, so every rule sees the same draws.
"""

import random
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

from forelook import Attempt, Vote, create_lats

from .public_tasks import rows_of

SHUFFLES = 6
Draw = tuple[str, list[str]]
"""The right answer, and 40 recorded answers in the order in which they are given."""


def draws(data: Path, shuffles: int = SHUFFLES) -> list[Draw]:
    rows = [row for file in sorted((data / "votes").glob("*aime2024*.jsonl")) for row in rows_of(file)]
    chance = random.Random(0)
    return [
        (str(row["gold_answer"]), [str(answer or "").strip() for answer, _ in chance.sample(row["all_answers"], 40)])
        for _ in range(shuffles)
        for row in rows
    ]


def _is_right(answer: str, gold: str) -> bool:
    return answer.lstrip("0") == gold.lstrip("0") and bool(answer)


def majority(drawn: list[Draw], samples: int) -> tuple[float, float]:
    """The percentage right and the calls for each problem, counted here with none of Forelook's code."""
    counts = ((gold, Counter(filter(None, answers[:samples])).most_common(1)) for gold, answers in drawn)
    return 100 * fmean(bool(top) and _is_right(top[0][0], gold) for gold, top in counts), samples


def vote(drawn: list[Draw], strategy: Vote) -> tuple[float, float]:
    """The same for `Vote`. A blank answer costs a call and casts no vote."""
    unseen: list[str] = []

    def replay(attempt: Attempt, count: int) -> list[str]:
        return [unseen.pop(0) for _ in range(count)]

    graph, right, calls = create_lats(replay, strategy=strategy, concurrency=1), [], []
    for gold, answers in drawn:
        unseen[:] = answers
        right.append(_is_right(graph.invoke({"task": "Solve the problem."})["answer"] or "", gold))
        calls.append(len(answers) - len(unseen))
    return 100 * fmean(right), fmean(calls)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    drawn = draws(Path(sys.argv[1]))
    results = {"one sample": majority(drawn, 1), "the majority of 40": majority(drawn, 40)}
    results |= {f"Vote(lead={lead})": vote(drawn, Vote(lead=lead)) for lead in (2, 3)}
    for name, (right, calls) in results.items():
        print(f"{name:20} {right:.1f}% right   {calls:.1f} calls")
