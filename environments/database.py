"""A SQL database to act in."""

import os
import re
from contextlib import closing
from typing import Any

from ..core.errors import UsageError
from ..core.records import Action, Outcome, ToolSpec
from ..core.text import one_line, storable
from .base import Environment
from .sql.postgres import Postgres
from .sql.results import Engine, Limits, QueryError, first_word, show_tables
from .sql.scratch import Scratch, freeze
from .sql.sqlite import SqliteFile

_READS = {"select", "with", "values", "table", "show", "explain", "pragma"}
_CHANGES = re.compile(r"'[^']*'|\"[^\"]*\"|\b(insert|update|delete|into)\b", re.IGNORECASE)
_MAX_SECONDS = 86_400


def _is_read(query: str) -> bool:
    """A guess that the database then enforces: whatever passes for a read is run read-only."""
    return first_word(query) in _READS and not any(_CHANGES.findall(query))


def observe(engine: Engine, snapshot: Any, query: str, *, writes: bool) -> Outcome:
    """Run one statement. A failed one is an observation, and leaves the snapshot as it was."""
    try:
        if "\0" in query or storable(query) != query:
            raise QueryError("the statement holds a NUL character or is not valid Unicode")
        if not first_word(query):
            raise QueryError("there is no statement to run")
        return Outcome(*engine.run(snapshot, query, write=writes and not _is_read(query)))
    except QueryError as error:
        return Outcome(f"Error: {one_line(str(error), 600)}", snapshot)


def _open(source: str, limits: Limits, *, scratch: bool) -> Engine:
    url = re.match(r"\s*([A-Za-z]\w+)(?:\+\w+)?://", source)
    if url and url[1].lower() not in ("postgres", "postgresql"):
        raise UsageError(f"{url[1]}:// is not supported. Give the path of a SQLite file, or a postgresql:// URL.")
    if url and scratch:
        raise UsageError("scratch=True needs a SQLite file. On Postgres, stay read-only or pass writes=True.")
    if url:
        return Postgres(f"postgresql://{source[url.end() :].strip()}", limits)
    file = SqliteFile(source, limits)
    if not scratch:
        return file
    with closing(file.open()) as connection:
        return Scratch(*freeze(connection, limits), limits)


class Database(Environment):
    """A SQLite file or a Postgres URL, with the tool `sql(query)`. It is read-only unless told otherwise.

    `writes=True` commits each statement to the database. `scratch=True` sends writes to a private copy of a SQLite
    file instead, which a search can branch. `timeout` is in seconds. With `schema=False` a task starts with the
    tables' names but not their columns.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        writes: bool = False,
        scratch: bool = False,
        schema: bool = True,
        max_rows: int = 100,
        timeout: float = 10.0,
    ) -> None:
        if not isinstance(source, str | os.PathLike):
            raise UsageError(f"Database takes a SQLite file's path or a Postgres URL, not a {type(source).__name__}.")
        if not all(isinstance(switch, bool) for switch in (writes, scratch, schema)):
            raise UsageError("writes, scratch and schema must each be True or False.")
        if writes and scratch:
            raise UsageError("Pass writes=True to change the database or scratch=True to change a copy, not both.")
        if not isinstance(max_rows, int) or max_rows < 1:
            raise UsageError(f"max_rows must be a whole number from 1, not {max_rows!r}.")
        if not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_SECONDS:
            raise UsageError(f"timeout must be above 0 and at most {_MAX_SECONDS} seconds, not {timeout!r}.")
        self._engine = _open(os.fsdecode(source), Limits(max_rows, timeout), scratch=scratch)
        self._writable, self._schema = writes or scratch, schema
        self.can_branch = not writes
        access = "It may read or write." if self._writable else "The database is read-only."
        description = f"Run one {self._engine.dialect} statement and see up to {max_rows} rows. {access}"
        self.tools = (ToolSpec.taking("sql", "query", description),)

    def reset(self, task: str) -> Outcome:
        tables = show_tables(self._engine.tables(), columns=self._schema)
        return Outcome(f"A {self._engine.dialect} database. {tables}", self._engine.start())

    def step(self, snapshot: Any, action: Action) -> Outcome:
        return observe(self._engine, snapshot, action.text, writes=self._writable)

    def _outcome_of(self, observation: str) -> str:
        return "empty" if observation.endswith("(0 rows)") else super()._outcome_of(observation)

    def safe_to_repeat(self, action: Action) -> bool:
        return self.can_branch or _is_read(action.text)
