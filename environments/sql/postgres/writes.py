"""Counting the rows that a write on Postgres changes, and finding a few of them."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ..changes import PREVIEW_CHARS, PREVIEW_ROWS, Change
from ..results import QueryError
from ..statements import first_word
from .tokens import tokens

_WRITES = ("insert", "update", "delete", "merge")
_TUPLES = """
SELECT oid, n FROM pg_class, LATERAL (
  SELECT pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
    + pg_stat_get_xact_tuples_deleted(oid)
) AS tuples(n) WHERE relkind = 'r' AND relnamespace <> 'pg_catalog'::regnamespace AND n > 0
"""
_FILES = "SELECT relfilenode, oid::regclass::text FROM pg_class WHERE relkind = 'r'"
_TARGET = """
SELECT root::regclass::text FROM unnest(%s::oid[]) AS changed, coalesce(pg_partition_root(changed), changed) AS root
JOIN pg_class c ON c.oid = root, array_position(%s::name[], c.relname) AS place
WHERE place IS NOT NULL AND has_table_privilege(c.oid, 'SELECT') ORDER BY place LIMIT 1
"""
_COLUMNS = """
SELECT attname, quote_ident(attname), atttypid IN (16, 20, 21, 23), coalesce(attnum = ANY(conkey), false)
FROM pg_attribute LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


def execute_one(connection: Any, query: str) -> Any:
    """A pipeline uses the protocol in which the server takes one statement only. Unlike a prepared statement, it leaves
    nothing in a session that a pooler will hand to someone else."""
    with connection.pipeline():
        return connection.execute(query)


class Write:
    """One write, which is run at once in the connection's transaction. `exact` is for a count that is relied on."""

    def __init__(self, connection: Any, query: str, *, exact: bool) -> None:
        self._connection, self._query, word = connection, query, first_word(query)
        lost = self._rows_lost() if exact and word in ("truncate", "drop") else 0
        earlier = self._tuples()
        self.cursor = execute_one(connection, query)
        connection.execute("SET CONSTRAINTS ALL IMMEDIATE")  # Deferred triggers run now, and are counted.
        self._changed = self._tuples() - earlier
        tag = (self.cursor.statusmessage or "").partition(" ")[0].lower()
        has_inner_write = any(a.text == "(" and b.text.lower() in _WRITES for a, b in pairwise(tokens(query)))
        if tag in _WRITES and not has_inner_write:
            self.change = Change.counted(self.cursor.rowcount, self._changed.total())
        elif word in ("create", "alter", "truncate", "drop"):
            self.change = Change(lost, is_about_rows=bool(lost))
        elif exact and connection.execute("SHOW track_counts").fetchone()[0] != "on":
            raise QueryError("this statement's rows cannot be counted here. Use a plain INSERT, UPDATE or DELETE.")
        else:
            self.change = Change(self._changed.total(), is_about_rows=bool(self._changed) or tag in _WRITES)

    def roll_back_and_preview(self, begin: Callable[[], None], error: type[Exception]) -> dict[str, Any]:
        """The server marks the rows that a transaction made, and those that it replaced, with that transaction's id."""
        execute = self._connection.execute
        names = [token.name for token in tokens(self._query) if token.name]
        if not (found := execute(_TARGET, [list(self._changed), names]).fetchone()):
            return self.change.preview()
        (table,), (transaction,) = found, execute("SELECT txid_current() % 4294967296").fetchone()
        columns = execute(_COLUMNS, [table]).fetchall()
        cells = (name if is_plain else f"left({name}::text, {PREVIEW_CHARS + 1})" for _, name, is_plain, _ in columns)
        order = ", ".join(f"t.{name}" for _, name, _, is_key in columns if is_key) or "t.ctid"
        select = f"SELECT {', '.join(cells)} FROM {table} t WHERE t."
        marked = f" = '{transaction}'::xid ORDER BY {order} LIMIT {PREVIEW_ROWS}"
        try:
            after = execute(f"{select}xmin{marked}").fetchall()
            self._connection.rollback()
            begin()
            before = execute(f"{select}xmax{marked}").fetchall()
        except error:  # Such as a table too large to search in time. The count still holds.
            return self.change.preview(table)
        return self.change.preview(table, [column[0] for column in columns], before, after)

    def _tuples(self) -> Counter[int]:
        return Counter(dict(self._connection.execute(_TUPLES).fetchall()))

    def _rows_lost(self) -> int:
        """The server gives no count for TRUNCATE and DROP, so a first try shows which tables lose their files."""
        execute = self._connection.execute
        files = set(execute(_FILES))
        with self._connection.transaction(force_rollback=True):
            execute_one(self._connection, self._query)
            tables = [table for _, table in files - set(execute(_FILES))]
        if tables:
            execute(f"LOCK {', '.join(tables)}")
        return sum(execute(f"SELECT count(*) FROM ONLY {table}").fetchone()[0] for table in tables)
