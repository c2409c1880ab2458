"""Is one Forelook candidate as good as one plain call? Both go to the real local model, with the same settings.

python -m benchmarks.plain DATA [--limit 20] [--out FILE]. Run it again to resume.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from forelook import Beam, create_lats
from forelook.models.local import serve
from forelook.models.local_tuning import REPLY_TOKENS

from .pays.tables import table
from .public_tasks import gsm8k, humaneval

Way = Callable[[str], tuple[str, dict[str, Any]]]
"""From a task to the answer and the usage."""


def plain_call(model: str) -> Way:
    server = serve(model.partition(":")[2])
    chat = ChatOpenAI(model="local", base_url=server.base_url, api_key=SecretStr(server.api_key), temperature=0.8)

    def ask(task: str) -> tuple[str, dict[str, Any]]:
        reply = chat.invoke(task, extra_body={"max_tokens": REPLY_TOKENS})
        return reply.text, {"calls": 1, **(reply.usage_metadata or {})}

    return ask


def one_candidate(model: str, proposals: Any) -> Way:
    graph = create_lats(model, lambda attempt: 5, strategy=Beam(1, 1, 1), proposals=proposals)

    def ask(task: str) -> tuple[str, dict[str, Any]]:
        output = graph.invoke({"task": task})
        return output["answer"] or "", dict(output["usage"])

    return ask


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plain", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="local", help="local or local:NAME")
    parser.add_argument("--limit", type=int, default=20, help="tasks from each set")
    parser.add_argument("--out", type=Path, default=Path(".forelook/plain.jsonl"))
    options = parser.parse_args()
    ways = {
        "plain call": plain_call(options.model),
        "sample": one_candidate(options.model, "sample"),
        "list": one_candidate(options.model, "list"),
    }
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    rows = [json.loads(line) for line in options.out.read_text(encoding="utf-8").splitlines()]
    for task in (*gsm8k(options.data)[: options.limit], *humaneval(options.data)[: options.limit]):
        for arm in [arm for arm in ways if not any((row["id"], row["arm"]) == (task.id, arm) for row in rows)]:
            answer, usage = ways[arm](task.text)
            right = task.is_right(answer)
            rows.append({"id": task.id, "arm": arm, "success": right, "score": right, "usage": usage, "answer": answer})
            with options.out.open("a", encoding="utf-8") as file:
                file.write(json.dumps(rows[-1]) + "\n")
    for title, prefix in (("GSM8K", "gsm8k"), ("HumanEval", "humaneval"), ("Both", "")):
        print(table(title, [row for row in rows if row["id"].startswith(prefix)], ["plain call"]))


if __name__ == "__main__":
    main()
