"""A SQL database to act in."""

import os
import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..core.errors import UsageError
from ..core.records import Action, Outcome, ToolSpec
from .base import Environment
from .sql.console import Console
from .sql.engine import Engine
from .sql.postgres.server import Postgres
from .sql.results import Limits
from .sql.schema.overview import Overview
from .sql.schema.tables import UnknownName, note_places
from .sql.sqlite.file import SqliteFile
from .sql.sqlite.scratch import Scratch, freeze
from .sql.statements import is_read, unfenced

_MAX_SECONDS = 86_400
_NOTE_CHARS = 3_000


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


def _check_notes(notes: object) -> None:
    texts: list[Any] = [*notes, *notes.values()] if isinstance(notes, Mapping) else [] if notes is None else [notes]
    if not all(isinstance(text, str) for text in texts):
        raise UsageError('notes takes a text, or a mapping from "table" or "table.column" to a text.')
    if any(len(text) > _NOTE_CHARS for text in texts):
        raise UsageError(f"A text in notes may have {_NOTE_CHARS:,} characters. Split it by table and column.")


class Database(Environment):
    """A SQLite file or a Postgres URL, with the tool `sql(query)`. It is read-only unless told otherwise.

    `writes=True` commits each statement to the database. `scratch=True` sends writes to a private copy of a SQLite
    file instead, which a search can branch. `timeout` is in seconds. With `schema=False` a task starts with the
    tables' names but not their columns, and with `samples=False` it is shown none of their values. `notes` explains
    the data: one text, or a text for each "table" or "table.column".
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        writes: bool = False,
        scratch: bool = False,
        schema: bool = True,
        samples: bool = True,
        notes: str | Mapping[str, str] | None = None,
        max_rows: int = 100,
        timeout: float = 10.0,
    ) -> None:
        if not isinstance(source, str | os.PathLike):
            raise UsageError(f"Database takes a SQLite file's path or a Postgres URL, not a {type(source).__name__}.")
        if not all(isinstance(switch, bool) for switch in (writes, scratch, schema, samples)):
            raise UsageError("writes, scratch, schema and samples must each be True or False.")
        if writes and scratch:
            raise UsageError("Pass writes=True to change the database or scratch=True to change a copy, not both.")
        if not isinstance(max_rows, int) or max_rows < 1:
            raise UsageError(f"max_rows must be a whole number from 1, not {max_rows!r}.")
        if not isinstance(timeout, int | float) or not 0 < timeout <= _MAX_SECONDS:
            raise UsageError(f"timeout must be above 0 and at most {_MAX_SECONDS} seconds, not {timeout!r}.")
        _check_notes(notes)
        engine, places = _open(os.fsdecode(source), Limits(max_rows, timeout), scratch=scratch), {}
        if notes and isinstance(notes, Mapping):
            with engine.catalog(engine.start()) as catalog:
                try:
                    places = note_places(catalog.tables(), notes)
                except UnknownName as unknown:
                    raise UsageError(f"In notes, {unknown}") from None
        self._console = Console(engine, Overview(schema, samples, None, places), writes or scratch)
        self._notes = f"Notes: {notes.strip()}" if isinstance(notes, str) and notes.strip() else ""
        self.can_branch = not writes
        access = "It may read or write." if writes or scratch else "The database is read-only."
        description = f"Run one {engine.dialect} statement and see up to {max_rows} rows. {access}"
        self.tools = (ToolSpec.taking("sql", "query", description),)

    def reset(self, task: str) -> Outcome:
        return self._console.open(task, self._notes)

    def step(self, snapshot: Any, action: Action) -> Outcome:
        return self._console.run(snapshot, unfenced(action.text))

    def _outcome_of(self, observation: str) -> str:
        return "empty" if observation.endswith("(0 rows)") else super()._outcome_of(observation)

    def safe_to_repeat(self, action: Action) -> bool:
        return self.can_branch or is_read(unfenced(action.text))
