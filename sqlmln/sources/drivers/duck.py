"""DuckDB as a source. Files and frames are read through it too."""

import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError, LimitError, Place
from sqlmln.files import PathLike
from sqlmln.sources.drivers.source import (
    Column,
    ForeignKey,
    Kind,
    Parameters,
    Row,
    Source,
    Table,
    literal,
    quote,
)
from sqlmln.sources.workspace import interruptible

# DuckDB would otherwise fetch extensions, and spill beside the user's file. It makes and removes the folder.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": str(Path(tempfile.gettempdir(), f"sqlmln-{uuid.uuid4().hex}")),
}

_COLUMNS = """
SELECT database_name, schema_name, table_name, column_name, data_type, v.view_oid IS NOT NULL
FROM duckdb_columns() c LEFT JOIN (SELECT view_oid FROM duckdb_views()) v ON v.view_oid = c.table_oid
WHERE NOT c.internal AND database_name IN (current_database(), 'temp')
ORDER BY schema_name, table_name, column_index"""

_KEYS = """
SELECT database_name, schema_name, table_name, constraint_column_names, referenced_table,
       referenced_column_names
FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') ORDER BY constraint_index"""

_KINDS: dict[Kind, tuple[str, ...]] = {
    "boolean": ("BOOLEAN",),
    "integer": tuple(f"{u}{n}" for u in ("", "U") for n in "TINYINT SMALLINT INTEGER BIGINT HUGEINT".split()),  # noqa: SIM905
    "real": ("FLOAT", "DOUBLE", "DECIMAL"),
    "text": ("VARCHAR", "ENUM", "UUID"),
    "date": ("DATE",),
    "timestamp": ("TIMESTAMP",),
}

# The types that would come out of Arrow as something else.
_LOST_IN_ARROW = ("UUID", "HUGEINT")


class DuckDBSource(Source):
    """A DuckDB connection, or a file. A file is open only during a snapshot, so that others may write it."""

    dialect = "duckdb"

    def __init__(self, data: PathLike | duckdb.DuckDBPyConnection, name: str | None = None) -> None:
        self._path: Path | None = None
        self._limits: Mapping[str, object] = {}
        if isinstance(data, duckdb.DuckDBPyConnection):
            self._connection, self.name = data, name or "the DuckDB connection"
        else:
            self._path, self.name = Path(data).absolute(), str(data)

    def limit(self, settings: Mapping[str, object]) -> None:
        """Set DuckDB's `memory_limit` and `threads` for a file. A user's connection keeps its own."""
        self._limits = settings

    def tables(self) -> tuple[Table, ...]:
        with self._reading():
            [(default,)] = self._connection.execute("SELECT current_schema()").fetchall()
            column_rows = self._connection.execute(_COLUMNS).fetchall()
            key_rows = self._connection.execute(_KEYS).fetchall()
        columns, keys = defaultdict(list), defaultdict(list)
        for database, schema, table, name, type_, is_view in column_rows:
            columns[database, schema, table, is_view].append(Column(name, type_, kind_of(type_)))
        for database, schema, table, *key in key_rows:
            keys[database, schema, table].append(key)
        tables = {}
        # A temporary table hides a lasting one of the same name, so it comes last.
        for database, schema, table, is_view in sorted(columns, key=lambda name: name[0] == "temp"):
            shown = None if schema == default or database == "temp" else schema
            own = keys[database, schema, table]
            tables[shown, table] = Table(
                table,
                tuple(columns[database, schema, table, is_view]),
                next((tuple(names) for names, parent, _ in own if not parent), ()),
                tuple(
                    ForeignKey(tuple(names), parent, tuple(to), shown) for names, parent, to in own if parent
                ),
                shown,
                is_view,
            )
        return tuple(tables.values())

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        with self._reading(select):
            rows = self._connection.sql(self._sql(select, parameters))
            types = [str(type_) for type_ in rows.types]
            with arrow_view(connection, rows.__arrow_c_stream__()) as (view, names):
                columns = ", ".join(
                    f"CAST({column} AS {type_}) AS {column}" if type_ in _LOST_IN_ARROW else column
                    for column, type_ in zip(map(quote, names), types, strict=True)
                )
                connection.execute(f"CREATE TABLE {quote(name)} AS SELECT {columns} FROM {view}")

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        with self._reading(select):
            return self._connection.sql(self._sql(select, parameters)).fetchall()

    def close(self) -> None:
        """Nothing is held between snapshots."""

    @contextmanager
    def _reading(self, select: exp.Query | None = None) -> Iterator[None]:
        try:
            with interruptible(), self.snapshot():
                yield
        except duckdb.InterruptException:
            raise
        except duckdb.OutOfMemoryException:
            raise LimitError("The data doesn't fit in memory. Raise --memory-limit.") from None
        except duckdb.Error as error:
            raise self._refusal(str(error)) from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._path is not None:
            with connect(self._path, read_only=True, **self._limits) as self._connection:
                self._connection.execute("BEGIN TRANSACTION READ ONLY")
                yield
            return
        try:
            theirs = in_transaction(self._connection)
        except duckdb.Error as error:
            raise self._error(f"can't be used: {error}. Give a connection that is open and well.") from None
        if theirs:
            yield
            return
        self._connection.execute("BEGIN TRANSACTION READ ONLY")
        try:
            yield
        finally:
            self._connection.execute("ROLLBACK")


class ScratchSource(DuckDBSource):
    """Tables that a private database in memory holds or views."""

    def __init__(self, name: str) -> None:
        spill = f"{_SETTINGS['temp_directory']}-{uuid.uuid4().hex[:8]}"
        super().__init__(duckdb.connect(config=_SETTINGS | {"temp_directory": spill}), name)
        self._connection.execute("SET enable_progress_bar = false")

    def limit(self, settings: Mapping[str, object]) -> None:
        for name, value in settings.items():
            self._connection.execute(f"SET {name} = {literal(str(value))}")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        yield  # Nobody else can write to it.


def connect(path: Path, *, read_only: bool, **limits: Any) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB file. If this process has it open already, only the same settings are accepted."""
    try:
        for only, settings in (
            (read_only, _SETTINGS | limits),
            (read_only, _SETTINGS),
            (read_only, {}),
            (False, {}),
        ):
            with suppress(duckdb.ConnectionException):
                connection = duckdb.connect(path, read_only=only, config=settings)
                connection.execute("SET enable_progress_bar = false")
                return connection
        cause = "this process has it open with other settings. Pass that connection instead of the path."
    except duckdb.Error as error:
        cause = f"{str(error).rstrip('.')}. If another program has it open, close it there first."
    raise InputError(f"can't be opened: {cause}", Place(str(path)))


def in_transaction(connection: duckdb.DuckDBPyConnection) -> bool:
    """Whether a transaction is open. Trying BEGIN would abort it."""
    first, second = (connection.execute("SELECT txid_current()").fetchall() for _ in range(2))
    return first == second


@contextmanager
def arrow_view(connection: duckdb.DuckDBPyConnection, rows: Any) -> Iterator[tuple[str, list[str]]]:
    """Yield the name of a temporary view of Arrow rows, and the names of its columns."""
    view = f"sqlmln_{uuid.uuid4().hex}"
    relation = connection.from_arrow(rows)
    connection.register(view, relation)
    try:
        yield view, relation.columns
    finally:
        with suppress(duckdb.TransactionException):  # Rolling back drops it.
            connection.unregister(view)


def kind_of(type_: str) -> Kind:
    if type_.endswith("]"):
        return "other"
    return next((kind for kind, starts in _KINDS.items() if type_.startswith(starts)), "other")
