"""What `rejudge` buys, on GPT-4's recorded scores of 100 pools of 10 passages.

python -m benchmarks.rejudge DATA_FOLDER

The search may see three of a passage's five scores, and its pick is graded by the mean of the other two.
"""

import random
import sys
from pathlib import Path
from statistics import fmean

from forelook import Attempt, Beam, create_lats, panel

from .false_alarms import Pool, load_pools

SHUFFLES = 60
SETUPS = {"one score each": (1, 0), "rejudge=1": (1, 1), "rejudge=2": (1, 2), "three scores each": (3, 0)}
"""The number of judges, and `rejudge`."""


class Replay:
    def __init__(self, judges: int, rejudge: int) -> None:
        self._unseen: dict[str, list[int]] = {}
        self.calls = 0
        judge = panel(*[self._judge] * judges) if judges > 1 else self._judge
        strategy = Beam(depth=1, branch_factor=10, beam_size=1)
        self._graph = create_lats(self._propose, judge, strategy=strategy, rejudge=rejudge, concurrency=1)

    def _propose(self, attempt: Attempt, n: int) -> list[str]:
        return list(self._unseen)

    def _judge(self, attempt: Attempt) -> int:
        self.calls += 1
        return self._unseen[attempt.text].pop(0)

    def grade(self, pool: Pool, chance: random.Random) -> float:
        """Two passages have too few scores to grade a pick by, and are left out."""
        shuffled = {text: chance.sample(scores, 5) for text, scores in pool.items() if len(scores) == 5}
        self._unseen = {text: scores[:3] for text, scores in shuffled.items()}
        answer = self._graph.invoke({"task": "Write a coherent passage."})["answer"]
        assert answer is not None
        return fmean(shuffled[answer][3:])


def measure(data: Path, setup: str) -> tuple[float, float]:
    """The mean grade, and the judge calls for each pool."""
    pools, replay, chance = load_pools(data), Replay(*SETUPS[setup]), random.Random(0)
    grades = [replay.grade(pool, chance) for _ in range(SHUFFLES) for pool in pools]
    return fmean(grades), replay.calls / len(grades)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name in SETUPS:
        print("{:18} grade {:.3f}   {:.1f} calls a pool".format(name, *measure(Path(sys.argv[1]), name)))
