"""The structure of a Postgres database, as far as the role may read it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from ..schema.tables import SAMPLE_CHARS, SAMPLE_SECONDS, SAMPLED_ROWS, Column, ForeignKey, Table

_COLUMNS = """
SELECT c.oid, n.nspname, c.relname, c.oid::regclass::text, c.relkind, coalesce(about_table.description, ''),
  quote_ident(a.attname), format_type(a.atttypid, a.atttypmod), coalesce(about_column.description, ''),
  c.relkind <> 'f' AND t.typcategory IN ('S', 'E')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
  JOIN pg_type t ON t.oid = a.atttypid
  LEFT JOIN pg_description about_table
    ON (about_table.objoid, about_table.classoid, about_table.objsubid) = (c.oid, c.tableoid, 0)
  LEFT JOIN pg_description about_column
    ON (about_column.objoid, about_column.classoid, about_column.objsubid) = (c.oid, c.tableoid, a.attnum)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY NOT pg_table_is_visible(c.oid), 4, a.attnum
"""
_NAMES = """ARRAY(
  SELECT quote_ident(attname) FROM unnest({0}) WITH ORDINALITY AS k(number, place)
  JOIN pg_attribute ON attrelid = {1} AND attnum = number ORDER BY place
)"""
_KEYS = f"""
SELECT conrelid, confrelid, {_NAMES.format("conkey", "conrelid")}, {_NAMES.format("confkey", "confrelid")}
FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY oid
"""


class PostgresCatalog:
    def __init__(self, connection: Any, error: type[Exception]) -> None:
        self._connection, self._error = connection, error

    def tables(self) -> list[Table]:
        # Estimates for the catalog are poor, and compiling these queries would take longer than running them.
        self._connection.execute("SET LOCAL statement_timeout = '60s'; SET LOCAL jit = off")
        listed = groupby(self._connection.execute(_COLUMNS), lambda row: row[:6])
        found = {head[0]: (head[1:], [Column(*row[6:]) for row in rows]) for head, rows in listed}
        primary, foreign = {}, defaultdict(list)
        for owner, other, own, theirs in self._connection.execute(_KEYS):
            if not other:
                primary[owner] = own
            elif other in found:
                schema, name, typed, _, _ = found[other][0]
                foreign[owner].append(ForeignKey(own, (schema, name), f"{typed}({', '.join(theirs)})"))
        return [
            Table((schema, name), typed, columns, kind in "vm", comment, primary.get(oid, ()), foreign[oid])
            for oid, ((schema, name, typed, kind, comment), columns) in found.items()
        ]

    def short_texts(self, table: Table, columns: Sequence[Column]) -> Sequence[Sequence[str | None]]:
        cell = "CASE WHEN length(left({0}::text, {1} + 1)) <= {1} THEN {0}::text END"
        cells = ", ".join(cell.format(column.name, SAMPLE_CHARS) for column in columns)
        rows = []
        with suppress(self._error), self._connection.transaction():
            self._connection.execute(f"SET LOCAL statement_timeout = {SAMPLE_SECONDS * 1000:.0f}")
            rows = self._connection.execute(f"SELECT {cells} FROM {table.name} LIMIT {SAMPLED_ROWS}").fetchall()
        return rows
