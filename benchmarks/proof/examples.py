"""The examples in a HumanEval prompt, as pytest source. Nothing here reads the hidden tests or the solution."""

import ast
import re
from collections.abc import Iterator

_ARROW = r"\s*(?:==>|=>|->|➞|==?|(?:#\s*)?(?:should )?returns?:?|#\s*=>)\s*|\s*\n\s*"


def example_tests(prompt: str, function: str) -> str:
    """Empty if no example is a call with literal arguments followed by a literal result."""
    asserts = dict.fromkeys(_asserts(prompt, function))
    tests = [f"def test_example_{number}():\n    {line}\n" for number, line in enumerate(asserts, 1)]
    return "\n".join([f"import pytest\nfrom solution import {function}\n", *tests]) if tests else ""


def _asserts(prompt: str, function: str) -> Iterator[str]:
    for start in re.finditer(rf"(?<!def )\b{function}\(", prompt):
        for end in re.finditer(r"\)", prompt[start.end() :]):
            written, rest = prompt[start.end() :][: end.start()], prompt[start.end() + end.end() :]
            if not _is_literal(f"[{written}]"):
                continue
            if result := re.match(rf"(?:{_ARROW})([^\n#]+)", rest):
                expected = re.sub(r"^(true|false)\b", lambda word: word[1].title(), result[1].strip().rstrip(".,"))
                if _is_literal(expected):
                    value = ast.literal_eval(expected)
                    shown = f"pytest.approx({value!r})" if isinstance(value, float) else repr(value)
                    yield f"assert {function}({' '.join(written.splitlines())}) == {shown}"
            break


def _is_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return False
    return True
