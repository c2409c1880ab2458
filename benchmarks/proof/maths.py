"""GSM8K: a plain call against a vote."""

from pathlib import Path
from typing import Any

from forelook import Vote

from ..public_tasks import gsm8k
from .parts import Part, case_of
from .splits import split_of


def part(data: Path, split: str, vote: Vote) -> Part:
    arms: dict[str, dict[str, Any]] = {"plain": {"style": "plain"}, "Vote": {"strategy": vote, "concurrency": 1}}
    return Part(list(map(case_of, split_of(gsm8k(data), split))), arms, ("plain",), 30)
