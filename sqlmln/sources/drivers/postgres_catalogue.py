"""The tables of a PostgreSQL database that the role may read."""

from collections import defaultdict
from typing import Any

import psycopg

from sqlmln.sources.drivers.source import Column, ForeignKey, Kind, Table

# pg_catalog shows keys to a role that may only read, and information_schema does not.
_COLUMNS = """
SELECT c.oid, CASE WHEN NOT pg_table_is_visible(c.oid) THEN n.nspname END, c.relname,
       c.relkind IN ('v', 'm'), a.attnum, a.attname, format_type(a.atttypid, a.atttypmod),
       coalesce(b.typname, t.typname), t.typcategory
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_type b ON b.oid = t.typbasetype
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relispopulated
  AND n.nspname NOT IN ('pg_catalog', 'information_schema') AND NOT pg_is_other_temp_schema(n.oid)
  AND c.relname !~ '^sqlmln_[0-9a-f]{12}_[0-9]+$'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend
                  WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 2 NULLS FIRST, c.relname, a.attnum"""

_KEYS = """
SELECT conrelid, conkey, confrelid, confkey FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY conkey"""

_KINDS: dict[str, Kind] = {
    "bool": "boolean",
    **dict.fromkeys(("int2", "int4", "int8"), "integer"),
    **dict.fromkeys(("float4", "float8", "numeric"), "real"),
    "uuid": "text",
    "date": "date",
    **dict.fromkeys(("timestamp", "timestamptz"), "timestamp"),
}
_TEXT_CATEGORIES = ("S", "E")


def read_tables(cursor: psycopg.Cursor[Any]) -> tuple[Table, ...]:
    names: dict[int, tuple[str | None, str, bool]] = {}
    columns: dict[int, dict[int, Column]] = defaultdict(dict)
    for oid, schema, table, is_view, number, name, type_, base, category in cursor.execute(
        _COLUMNS
    ).fetchall():
        names[oid] = schema, table, is_view
        kind = _KINDS.get(base, "text" if category in _TEXT_CATEGORIES else "other")
        columns[oid][number] = Column(name, type_, kind)

    def named(oid: int, numbers: list[int]) -> tuple[str, ...]:
        readable = columns[oid]
        return tuple(readable[number].name for number in numbers) if set(numbers) <= set(readable) else ()

    primary, foreign = {}, defaultdict(list)
    for oid, numbers, parent, parent_numbers in cursor.execute(_KEYS).fetchall():
        if not parent:
            primary[oid] = named(oid, numbers)
        elif (own := named(oid, numbers)) and (references := named(parent, parent_numbers)):
            foreign[oid].append(ForeignKey(own, names[parent][1], references, names[parent][0]))
    return tuple(
        Table(table, tuple(columns[oid].values()), primary.get(oid, ()), tuple(foreign[oid]), schema, is_view)
        for oid, (schema, table, is_view) in names.items()
    )
