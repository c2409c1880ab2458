"""GSM8K and HumanEval, with graders for an ordinary reply. Code runs only in the sandbox."""

import base64
import json
import re
import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from forelook import Action, Shell


@dataclass(frozen=True)
class Task:
    id: str
    text: str
    is_right: Callable[[str], bool]


def rows_of(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def gsm8k(data: Path) -> list[Task]:
    return [
        Task(f"gsm8k-{number}", row["question"], partial(ends_with_number, row["answer"].rpartition("####")[2]))
        for number, row in enumerate(rows_of(data / "gsm8k" / "test.jsonl"))
    ]


def ends_with_number(expected: str, reply: str) -> bool:
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", reply)
    return bool(numbers) and float(numbers[-1].replace(",", "")) == float(expected.replace(",", ""))


def humaneval(data: Path) -> list[Task]:
    return [
        Task(
            f"humaneval-{number}",
            f"Complete this Python function.\n\n```python\n{row['prompt']}```",
            partial(passes, row),
        )
        for number, row in enumerate(rows_of(data / "humaneval" / "HumanEval.jsonl"))
    ]


def program_of(prompt: str, function: str, reply: str) -> str:
    """The reply's code follows the prompt, so that a whole function and a bare body both count."""
    blocks = re.findall(r"(?s)```\w*\n(.*?)(?:```|\Z)", reply) or [reply]
    code = next((block for block in blocks if f"def {function}" in block), blocks[0])
    return f"{prompt}\n{code}"


def passes(row: dict[str, Any], reply: str) -> bool:
    code = program_of(row["prompt"], row["entry_point"], reply)
    proof = secrets.token_hex(8)
    program = f"{code}\n\n{row['test']}\ncheck({row['entry_point']})\nprint('{proof}')"
    command = f"echo {base64.b64encode(program.encode()).decode()} | base64 -d > t.py; python3 t.py 2>&1 | tail -n 1"
    with closing(Shell(timeout=20)) as shell:
        return proof in shell.step(shell.reset("").snapshot, Action("bash", {"command": command})).observation
