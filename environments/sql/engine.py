"""What every database engine offers."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from .schema.tables import Catalog
from .statements import Statement


class Engine(Protocol):
    dialect: str

    def start(self) -> Any:
        """The first snapshot."""

    def catalog(self, snapshot: Any) -> AbstractContextManager[Catalog]:
        """The structure of the database at a snapshot."""

    def run(self, snapshot: Any, statement: Statement) -> tuple[str, Any]:
        """The observation and the next snapshot. Raises `QueryError`, having changed nothing."""

    def preview(self, snapshot: Any, query: str) -> dict[str, Any] | None:
        """What a write would do, found by running it and rolling it back. None if that cannot be done safely."""
