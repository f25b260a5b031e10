"""Moving SQLite's rows to DuckDB in batches. Any column may hold values of any type."""

import sqlite3
from itertools import chain
from typing import Any

import duckdb
import pyarrow

from sqlmln.sources.drivers.duck import arrow_view
from sqlmln.sources.drivers.source import quote

_BATCH_CELLS = 1_000_000
# Few rows live at a time, which spares the garbage collector.
_FETCHED_ROWS = 256
_TYPES = {"int64": "BIGINT", "double": "DOUBLE", "binary": "BLOB", "date32[day]": "DATE", "bool": "BOOLEAN"}
_LARGEST_EXACT_DOUBLE = 2**53


def copy_rows(cursor: sqlite3.Cursor, connection: duckdb.DuckDBPyConnection, name: str) -> None:
    """Make table `name` of the cursor's rows. A column widens, from integer to real to text, as it must."""
    table, width = quote(name), len(cursor.description)
    nulls = ", ".join(f"CAST(NULL AS VARCHAR) AS {quote(column[0])}" for column in cursor.description)
    connection.execute(f"CREATE TABLE {table} AS SELECT {nulls} LIMIT 0")
    columns = [quote(column) for column in connection.sql(f"FROM {table}").columns]
    types: list[str | None] = [None] * width
    huge = [False] * width
    while cells := _next_cells(cursor):
        arrays = [_array(cells[index::width]) for index in range(width)]
        values = []
        for index, array in enumerate(arrays):
            old = types[index]
            found = old if array.null_count == len(array) else _TYPES.get(str(array.type), "VARCHAR")
            huge[index] |= array.type == pyarrow.int64() and _has_huge(array)
            numbers = {old, found} == {"BIGINT", "DOUBLE"} and not huge[index]
            types[index] = new = found if old in (None, found) else "DOUBLE" if numbers else "VARCHAR"
            if new != old:
                column = columns[index]
                connection.execute(
                    f"ALTER TABLE {table} ALTER {column} TYPE {new} USING {_cast(column, old, new)}"
                )
            values.append(_cast(f"c{index}", found if array.null_count < len(array) else None, new))
        with arrow_view(connection, pyarrow.table(arrays, [f"c{i}" for i in range(width)])) as (view, _):
            connection.execute(f"INSERT INTO {table} SELECT {', '.join(values)} FROM {view}")


def _next_cells(cursor: sqlite3.Cursor) -> list[Any]:
    cells: list[Any] = []
    while len(cells) < _BATCH_CELLS and (rows := cursor.fetchmany(_FETCHED_ROWS)):
        cells.extend(chain.from_iterable(rows))
    return cells


def _array(values: list[Any]) -> pyarrow.Array:
    try:
        array = pyarrow.array(values)
        if array.type != pyarrow.binary() or not any(isinstance(value, str) for value in values):
            return array
    except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError):
        pass
    return pyarrow.array([_text(value) for value in values], pyarrow.string())


def _has_huge(array: pyarrow.Array) -> bool:
    import pyarrow.compute

    low, high = pyarrow.compute.min_max(array).as_py().values()
    return bool(max(-low, high) > _LARGEST_EXACT_DOUBLE)


def _text(value: object) -> str | None:
    """7.0 and 7 are equal in SQLite, so they get one text."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)


def _cast(column: str, old: str | None, new: str | None) -> str:
    """The SQL twin of `_text`."""
    if old is None:
        return "NULL"
    if (old, new) == ("DOUBLE", "VARCHAR"):
        return rf"regexp_replace(CAST({column} AS VARCHAR), '\.0$', '')"
    if (old, new) == ("BLOB", "VARCHAR"):
        return f"lower(hex({column}))"
    return f"CAST({column} AS {new})"
