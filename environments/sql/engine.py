"""What every database engine offers."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from .schema.tables import Catalog


class Engine(Protocol):
    dialect: str

    def start(self) -> Any:
        """The first snapshot."""

    def catalog(self, snapshot: Any) -> AbstractContextManager[Catalog]:
        """The structure of the database at a snapshot."""

    def run(self, snapshot: Any, query: str, *, write: bool) -> tuple[str, Any]:
        """The observation and the next snapshot."""
