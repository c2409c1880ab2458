"""What every database engine offers, and how its results are shown to a model."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ...core.limits import OBSERVATION_CHARS
from ...core.text import one_line, to_json

CELL_CHARS = 1_000
_ROOM = OBSERVATION_CHARS - 300
_BLOB_BYTES = 32

Tables = dict[str, list[tuple[str, str]]]
"""From a table's name to its columns' names and types. Names are quoted where a query has to quote them."""


@dataclass(frozen=True)
class Limits:
    rows: int
    seconds: float

    @property
    def too_slow(self) -> str:
        return f"the statement ran for more than {self.seconds:g} s and was stopped"


class Bare(str):
    """A number or a truth value that arrived as text, and is shown without quotes."""


class QueryError(Exception):
    """A statement failed and changed nothing. The message is for the agent."""


class Engine(Protocol):
    dialect: str

    def start(self) -> Any:
        """The first snapshot."""

    def tables(self) -> Tables:
        """The tables and views that a query can name."""

    def run(self, snapshot: Any, query: str, *, write: bool) -> tuple[str, Any]:
        """The observation and the next snapshot."""


def first_word(query: str) -> str:
    """The keyword that a statement starts with, in lower case."""
    found = re.match(r"(?:[\s(;]|--[^\r\n]*|/\*.*?\*/)*+(\w+)", query, re.DOTALL)
    return found[1].lower() if found else ""


def _cell(value: object, limit: int) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        rest = f"… ({len(value):,} bytes)" if len(value) > _BLOB_BYTES else ""
        return f"x'{value[:_BLOB_BYTES].hex()}'{rest}"
    if isinstance(value, str):
        start = value[:limit] if isinstance(value, Bare) else to_json(value[:limit])
        return start + ("… (clipped)" if len(value) > limit else "")
    return json.dumps(value)


def _line(cells: Sequence[object], room: int) -> str:
    limit = min(CELL_CHARS, max(40, room // max(1, len(cells))))
    line = ", ".join(_cell(cell, limit) for cell in cells)
    return line if len(line) <= room else line[: room - 20] + "… (clipped)"


def show_rows(columns: Sequence[str], rows: Iterable[Sequence[object]], max_rows: int) -> str:
    """A header and a line for each row. It reads at most one row more than it shows."""
    lines = [_line(columns, _ROOM // 3)]
    size = len(lines[0])
    for row in rows:
        line = _line(row, _ROOM // 2)
        size += len(line) + 1
        if len(lines) > max_rows or size > _ROOM:
            return "\n".join([*lines, f"(first {_rows(len(lines) - 1)}; there are more)"])
        lines.append(line)
    return "\n".join([*lines, f"({_rows(len(lines) - 1)})"])


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def show_change(count: int) -> str:
    """What a statement with no result did. A negative count is unknown."""
    return "Done." if count < 0 else f"Done: {_rows(count)} changed."


def show_tables(tables: Tables, *, columns: bool) -> str:
    """Each table with its columns. Where that is too long, the last tables are only named, or only counted."""
    if not tables:
        return "It has no tables."
    lines = [one_line(name, 200) for name in tables]
    room = _ROOM - sum(len(line) + 1 for line in lines)
    for at, fields in enumerate(tables.values() if columns else ()):
        listed = ", ".join(f"{name} {kind}".strip() for name, kind in fields)
        detail = f"({listed})" if len(listed) <= _ROOM // 4 else f"({listed[: _ROOM // 4]}…)"
        if fields and len(detail) <= room:
            lines[at] += detail
            room -= len(detail)
    while room < 0:
        room += len(lines.pop()) + 1
    if len(lines) < len(tables):
        lines.append(f"(and {len(tables) - len(lines):,} more tables)")
    return "\n".join(["Tables:", *lines])
