"""Our own versions of the comparators that AgentBench's OS tasks name."""

import re
from collections.abc import Callable
from decimal import Decimal

_INTEGER = re.compile(r"[+-]?\d{1,100}")
_SIZE = re.compile(r"(\d{1,30}(?:\.\d{1,30})?)\s*(?:([KMGTP])(?:i?B)?|B|bytes?)?", re.IGNORECASE | re.ASCII)


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) else None


def _size(text: str) -> Decimal | None:
    found = _SIZE.fullmatch(text)
    return Decimal(found[1]) * 1024 ** " KMGTP".index((found[2] or " ").upper()) if found else None


def _equal_as(read: Callable[[str], object]) -> Callable[[str, str], bool]:
    def equal(answer: str, expected: str) -> bool:
        value = read(answer.strip())
        return value is not None and value == read(expected.strip())

    return equal


COMPARATORS = {
    "integer-match.py": _equal_as(_integer),
    "size-match.py": _equal_as(_size),
    "string-match.py": _equal_as(str.splitlines),
}
