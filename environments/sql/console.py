"""The tool `sql`: from what an agent wrote to what it observes."""

from dataclasses import dataclass
from typing import Any

from ...core.records import Outcome
from ...core.text import one_line, storable
from .engine import Engine
from .results import ROOM, QueryError
from .schema.overview import Overview, asks_about_tables
from .statements import first_word, is_read


@dataclass(frozen=True)
class Console:
    engine: Engine
    overview: Overview
    writable: bool

    def open(self, task: str, notes: str = "") -> Outcome:
        snapshot = self.engine.start()
        with self.engine.catalog(snapshot) as catalog:
            tables = self.overview.opening(catalog, task, ROOM - len(notes))
        return Outcome(f"A {self.engine.dialect} database. {tables}\n{notes}".rstrip(), snapshot)

    def run(self, snapshot: Any, query: str) -> Outcome:
        """Run one statement. A failed one is an observation, and leaves the snapshot as it was."""
        try:
            if "\0" in query or storable(query) != query:
                raise QueryError("the statement holds a NUL character or is not valid Unicode")
            if not first_word(query):
                raise QueryError("there is no statement to run")
            if asks_about_tables(query):
                with self.engine.catalog(snapshot) as catalog:
                    return Outcome(self.overview.answer(catalog, query), snapshot)
            return Outcome(*self.engine.run(snapshot, query, write=self.writable and not is_read(query)))
        except QueryError as error:
            return Outcome(f"Error: {one_line(str(error), 600)}", snapshot)
