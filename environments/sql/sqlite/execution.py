"""One guarded statement on SQLite."""

import sqlite3
import time
from contextlib import closing, suppress

from ..results import Limits, QueryError, show_change, show_rows

VALUE_BYTES = 16_000_000
_ROW_BYTES = 128_000_000
_DESCRIBING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"),
    *("foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"),
}
# With an argument, some of these would set what they report.
_REPORTING_PRAGMAS = {
    *("application_id", "collation_list", "compile_options", "data_version", "encoding", "foreign_keys"),
    *("freelist_count", "function_list", "journal_mode", "page_count", "page_size", "schema_version", "user_version"),
}


def _refusal(action: int, first: str | None, second: str | None, schema: str | None) -> str | None:
    if action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH):
        return "ATTACH, DETACH and VACUUM are not allowed"
    if action in (sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT):
        return "each statement is a transaction of its own, so BEGIN, COMMIT and the like are not allowed"
    if action == sqlite3.SQLITE_PRAGMA:
        name = (first or "").lower()
        if name not in _DESCRIBING_PRAGMAS and (name not in _REPORTING_PRAGMAS or second is not None):
            return "only a PRAGMA that describes the database, such as table_info, is allowed"
    if action == sqlite3.SQLITE_FUNCTION and second in ("load_extension", "fts3_tokenizer"):
        return f"{second} is not allowed"
    if action == sqlite3.SQLITE_INSERT and schema == "temp":
        return "temporary objects do not outlast a statement; use WITH"
    return None


def _limit_values(connection: sqlite3.Connection, query: str) -> None:
    """A row is built whole before it can be clipped, so the wider it is, the smaller its values have to be."""
    width = 1
    with suppress(sqlite3.Error, UnicodeError):  # Running the statement reports what is wrong with it.
        width = max((op[3] for op in connection.execute(f"EXPLAIN {query}") if op[1] == "ResultRow"), default=1)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(VALUE_BYTES, _ROW_BYTES // max(1, width)))


def execute(connection: sqlite3.Connection, query: str, limits: Limits, *, write: bool) -> str:
    """Run a statement whole or not at all, and show its result."""
    refusals: list[str] = []

    def authorize(action: int, first: str | None, second: str | None, schema: str | None, _: str | None) -> int:
        if refusal := _refusal(action, first, second, schema):
            refusals.append(refusal)
        return sqlite3.SQLITE_DENY if refusal else sqlite3.SQLITE_OK

    deadline = time.monotonic() + limits.seconds
    try:
        connection.execute(f"PRAGMA query_only = {int(not write)}")
        connection.execute("BEGIN")
        connection.set_authorizer(authorize)
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            _limit_values(connection, query)
            with closing(connection.execute(query)) as cursor:
                if cursor.description:
                    shown = show_rows([column[0] for column in cursor.description], cursor, limits.rows)
                else:
                    shown = show_change(cursor.rowcount)
        finally:
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
        connection.commit()
    except (sqlite3.Error, UnicodeError, MemoryError) as error:
        connection.rollback()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise QueryError(limits.too_slow) from None
        raise QueryError(refusals[0] if refusals else str(error) or "out of memory") from None
    return shown


def connect(target: str, limits: Limits) -> sqlite3.Connection:
    """Open a `file:` URI or, given "", a private database that is deleted when it is closed."""
    connection = sqlite3.connect(
        target, uri=True, timeout=limits.seconds, isolation_level=None, check_same_thread=False, cached_statements=0
    )
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.execute("PRAGMA foreign_keys = ON")
    return connection
