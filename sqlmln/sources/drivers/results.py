"""Putting results where analysts work: a table in their database, or a file."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from sqlmln.errors import InputError, Place
from sqlmln.files import PathLike, replacing
from sqlmln.sources.drivers import format_of, open_source
from sqlmln.sources.drivers.duck import arrow_view, connect, in_transaction
from sqlmln.sources.drivers.source import quote

if TYPE_CHECKING:
    import pyarrow

_BATCH_ROWS = 100_000
# A spreadsheet runs a cell that begins so, unless it is only a number.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_NUMBER = r"^([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+])$"
_SQLITE_TYPES = {
    "u?int.*": "INTEGER",
    "double|.*float|decimal.*": "REAL",
    "bool": "BOOLEAN",
    ".*binary.*": "BLOB",
    ".*": "TEXT",
}


def check_table(target: Any, name: str, *, replace: bool = False) -> None:
    """Refuse, before any long work, a table that `write_table` would refuse."""
    destination(target, name, replace)


def write_table(rows: "pyarrow.Table", target: Any, name: str, *, replace: bool = False) -> None:
    """Make table `name`, or `schema.name`, in a database: whole, or not at all.

    Inside a transaction of the user's own, the table is part of it and is theirs to commit.
    """
    table, exists, place = destination(target, name, replace)
    rows = _plain(rows)
    if format_of(target) == "spark":
        from sqlmln.sources.drivers.spark import SparkSource

        with SparkSource(target) as source:
            source.write(source.spark.createDataFrame(rows), name, replace)
        return
    drop = [f"DROP TABLE {table}"] if exists else []
    try:
        if format_of(target) == "duckdb":
            _write_duckdb(rows, target, table, exists)
        elif format_of(target) == "sqlite":
            _write_sqlite(rows, target, table, drop)
        else:
            from sqlmln.sources.drivers.postgres_results import write_postgres

            write_postgres(rows, target, table, drop)
    except (duckdb.Error, sqlite3.Error, PermissionError) as error:
        raise unwritable(name, error, place) from None


def unwritable(name: str, error: Exception, place: Place) -> InputError:
    cause = str(error).strip().splitlines()[0].rstrip(".")
    return InputError(
        f"the table {name} can't be written: {cause}. Check the right to write, or use a file.", place
    )


def write_file(rows: "pyarrow.Table", path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Write CSV or Parquet, as the name ends. In CSV, text that a spreadsheet would run gets a leading '."""
    import pyarrow.csv
    import pyarrow.parquet

    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet"):
        raise InputError("is of no known kind. End the name in .csv or .parquet.", Place(str(path)))
    with replacing(path, inputs) as draft:
        if suffix == ".parquet":
            pyarrow.parquet.write_table(rows, draft)
        else:
            names = _as_text(pyarrow.array(rows.column_names)).to_pylist()
            safe = pyarrow.table([_as_text(column) for column in _plain(rows).columns], names)
            pyarrow.csv.write_csv(
                safe, draft, pyarrow.csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
            )


def destination(target: Any, name: str, replace: bool) -> tuple[str, bool, Place]:
    """The quoted name of the table, whether it exists, and the database's name."""
    kind = format_of(target)
    if kind not in ("duckdb", "sqlite", "postgres", "spark"):
        raise InputError(
            "A table can be written only to DuckDB, SQLite, PostgreSQL or Spark. Write to a file instead."
        )
    with open_source(target) as source:
        place, tables = Place(source.name), source.tables()
    schema, _, bare = name.rpartition(".")
    if not bare or (kind == "postgres" and len(bare.encode()) > 63):  # PostgreSQL would cut it short.
        raise InputError(f"{name!r} can't name a table. Choose a name of 1 to 63 bytes.", place)
    spell = str if kind == "postgres" else str.lower
    names = {spell(name), spell(bare)} if schema in ("main", "public") else {spell(name)}
    found = next((table for table in tables if spell(table.full_name) in names), None)
    if found and found.is_view:
        raise InputError(f"{name} is a view. Choose another name.", place)
    if found and not replace:
        raise InputError(
            f"the table {name} exists. Choose another name, or ask to replace it (--replace, replace=True).",
            place,
        )
    if found:
        return found.expression().sql("duckdb"), True, place
    return ".".join(quote(part) for part in (schema, bare) if part), False, place


def _plain(rows: "pyarrow.Table") -> "pyarrow.Table":
    import pyarrow

    columns = [c.cast(c.type.value_type) if pyarrow.types.is_dictionary(c.type) else c for c in rows.columns]
    return pyarrow.table(columns, rows.column_names)


def uuids_as_text(column: Any) -> Any:
    import pyarrow

    if column.type != pyarrow.uuid():
        return column
    return pyarrow.array([value and str(value) for value in column.to_pylist()], pyarrow.string())


def _as_text(column: Any) -> Any:
    """The column, with nothing in it that a spreadsheet would take for a formula."""
    import pyarrow.compute as compute

    if "string" not in str(column.type):
        return uuids_as_text(column)
    column = column.cast("string")
    runs = compute.and_not(
        *(compute.match_substring_regex(column, pattern) for pattern in (_FORMULA, _NUMBER))
    )
    return compute.if_else(runs, compute.binary_join_element_wise("'", column, ""), column)


def _write_duckdb(rows: "pyarrow.Table", target: Any, table: str, exists: bool) -> None:
    with ExitStack() as stack:
        is_open = isinstance(target, duckdb.DuckDBPyConnection)
        connection = target if is_open else stack.enter_context(connect(Path(target), read_only=False))
        view, _ = stack.enter_context(arrow_view(connection, rows))
        if not in_transaction(connection):
            stack.enter_context(_committing(connection, "BEGIN", "COMMIT", "ROLLBACK"))
        if exists:
            connection.execute(f"DROP TABLE {table}")
        connection.execute(f"CREATE TABLE {table} AS FROM {view}")


def _write_sqlite(rows: "pyarrow.Table", target: Any, table: str, drop: list[str]) -> None:
    types = [next(v for k, v in _SQLITE_TYPES.items() if re.fullmatch(k, str(c.type))) for c in rows.columns]
    columns = ", ".join(
        f"{quote(name)} {type_}" for name, type_ in zip(rows.column_names, types, strict=True)
    )
    casts = {"TEXT": "string", "REAL": "float64"}
    with ExitStack() as stack:
        is_open = isinstance(target, sqlite3.Connection)
        connection = target if is_open else stack.enter_context(closing(sqlite3.connect(target)))
        stack.enter_context(
            _committing(
                connection, "SAVEPOINT sqlmln", "RELEASE sqlmln", "ROLLBACK TO sqlmln", "RELEASE sqlmln"
            )
        )
        for statement in (*drop, f"CREATE TABLE {table} ({columns})"):
            connection.execute(statement)
        for batch in rows.to_batches(_BATCH_ROWS):
            values = [
                (uuids_as_text(column).cast(casts[type_]) if type_ in casts else column).to_pylist()
                for column, type_ in zip(batch.columns, types, strict=True)
            ]
            marks = ", ".join("?" * len(types))
            connection.executemany(f"INSERT INTO {table} VALUES ({marks})", zip(*values, strict=True))


@contextmanager
def _committing(connection: Any, begin: str, commit: str, *undo: str) -> Iterator[None]:
    connection.execute(begin)
    try:
        yield
        connection.execute(commit)
    except BaseException:
        with suppress(duckdb.Error, sqlite3.Error):  # Some failures roll back by themselves.
            for statement in undo:
                connection.execute(statement)
        raise
