"""How long `forelook runs` takes over 5,000 stored runs, as a share of the time that an earlier commit takes.

python -m benchmarks.listing [COMMIT]

The earlier commit writes the store, so that both can read it. Each is timed as a whole command, in turns.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from .speed.measuring import Figure, medians

RUNS = 5000
ROOT = Path(__file__).resolve().parents[1]

FILL = f"""
import sys
from forelook import create_lats, open_store

with open_store(sys.argv[1]) as store:
    graph = create_lats(lambda attempt, n: [attempt.text + x for x in "abc"], lambda attempt: 5, checkpointer=store)
    for number in range({RUNS}):
        thread = {{"configurable": {{"thread_id": f"run-{{number}}"}}}}
        graph.invoke({{"task": f"Task {{number}}"}}, thread, interrupt_before=[] if number % 10 else ["score"])
"""


def python(folder: Path, *arguments: str) -> bytes:
    """Run Python beside the `forelook` in a folder, with its bytecode cached as an installation's is."""
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=variables)


def main(commit: str = "a48e270") -> None:
    with tempfile.TemporaryDirectory() as name:
        then, now, store = Path(name, "then"), Path(name, "now"), str(Path(name, "runs.db"))
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["git", "archive", commit], cwd=ROOT))) as files:
            files.extractall(then / "forelook")
        now.mkdir()
        (now / "forelook").symlink_to(ROOT)
        python(then, "-c", FILL, store)
        command = ("-m", "forelook", "runs", "--store", store)
        commands = {
            "then": partial(python, then, *command),
            "all": partial(python, now, *command),
            "newest": partial(python, now, *command, "--limit", "20"),
        }
        if commands["then"]() != commands["all"]():
            sys.exit("The two commits list different runs.")
        seconds = medians(commands, rounds=5)
    print("| Measure | Result | Target |\n|---|---|---|")
    print(Figure(f"`forelook runs` at {commit}, in seconds", seconds["then"]))
    print(Figure(f"All {RUNS:,} runs ÷ that", seconds["all"] / seconds["then"], at_most=0.2))
    print(Figure("The newest 20 ÷ that", seconds["newest"] / seconds["then"], at_most=0.2))


if __name__ == "__main__":
    main(*sys.argv[1:])
