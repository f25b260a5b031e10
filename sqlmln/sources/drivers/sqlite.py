"""SQLite as a source, through Python's own driver."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

import duckdb
from sqlglot import exp

from sqlmln.files import PathLike
from sqlmln.sources.drivers import first_bytes
from sqlmln.sources.drivers.source import Column, ForeignKey, Kind, Parameters, Row, Source, Table, quote

# SQLite takes any words as a type. These are tried in order.
_KINDS: dict[str, Kind] = {
    "BOOL": "boolean",
    "TIMESTAMP|DATETIME": "timestamp",
    "DATE": "date",
    "INT": "integer",
    "CHAR|CLOB|TEXT|STRING|UUID|ENUM|^$": "text",
    "REAL|FLOA|DOUB|NUM|DEC|MONEY": "real",
}


class SQLiteSource(Source):
    """A SQLite connection, or a file, which is open only during a snapshot."""

    dialect = "sqlite"

    def __init__(self, data: PathLike | sqlite3.Connection) -> None:
        self._path: Path | None = None
        if isinstance(data, sqlite3.Connection):
            self._connection, self.name = data, "the SQLite connection"
        else:
            self._path, self.name = Path(data).resolve(), str(data)

    def tables(self) -> tuple[Table, ...]:
        tables = {}
        with self.snapshot():
            for _, database, _ in self._rows("PRAGMA database_list"):
                for name, type_ in self._rows(
                    f"SELECT name, type FROM {quote(database)}.sqlite_master "
                    "WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
                ):
                    try:
                        table = self._table(database, name, type_ == "view")
                    except sqlite3.OperationalError:  # a view of a dropped table, or of a missing extension
                        continue
                    tables[table.schema, name] = table
        return tuple(tables.values())

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        from sqlmln.sources.drivers.sqlite_rows import copy_rows

        with self._running(select, parameters) as cursor:
            copy_rows(cursor, connection, name)

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        with self._running(select, parameters) as cursor:
            return cursor.fetchall()

    def close(self) -> None:
        """Nothing is held between snapshots."""

    def _table(self, database: str, name: str, is_view: bool) -> Table:
        schema = None if database in ("main", "temp") else database
        columns = self._rows(
            "SELECT name, type, pk FROM pragma_table_xinfo(?, ?) WHERE hidden <> 1", name, database
        )
        links = self._rows(
            'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?, ?) ORDER BY id DESC, seq',
            name,
            database,
        )
        foreign_keys = []
        for (_, parent), rows in groupby(links, key=lambda row: row[:2]):
            _, _, own, references = zip(*rows, strict=True)
            if None in references:  # It refers to the primary key.
                key = self._rows(
                    "SELECT name FROM pragma_table_info(?, ?) WHERE pk ORDER BY pk", parent, database
                )
                references = tuple(column for (column,) in key)
            foreign_keys.append(ForeignKey(own, parent, references, schema))
        return Table(
            name,
            tuple(Column(column, type_, _kind(type_)) for column, type_, _ in columns),
            tuple(column for column, _, place in sorted(columns, key=lambda row: row[2]) if place),
            tuple(foreign_keys),
            schema,
            is_view,
        )

    def _cursor(self) -> sqlite3.Cursor:
        cursor = self._connection.cursor()
        cursor.row_factory = None
        return cursor

    def _rows(self, sql: str, *values: str) -> list[Row]:
        return self._cursor().execute(sql, values).fetchall()

    @contextmanager
    def _running(self, select: exp.Query, parameters: Parameters | None) -> Iterator[sqlite3.Cursor]:
        with self.snapshot(), closing(self._cursor()) as cursor:
            try:
                yield cursor.execute(self._sql(select.transform(_backquote), parameters))
            except sqlite3.Error as error:
                raise self._refusal(str(error)) from None

    def _literal(self, value: object) -> exp.Expr:
        # To SQLite, count(*) > '5' is never true. The cast makes it compare as numbers, as other engines do.
        if isinstance(value, str) and (number := re.fullmatch(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?", value)):
            return exp.cast(exp.Literal.string(value), "DOUBLE" if number[1] else "BIGINT")
        return super()._literal(value)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            if self._path is None:
                with self._borrowed():
                    yield
            else:
                self._connection = sqlite3.connect(_address(self._path), uri=True)
                with closing(self._connection), self._borrowed():
                    yield
        except sqlite3.Error as error:
            raise self._error(
                f"can't be read: {error}. Check that it is whole, open and not locked."
            ) from None

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        [(was_read_only,)] = self._rows("PRAGMA query_only")
        theirs, text_factory = self._connection.in_transaction, self._connection.text_factory
        self._rows("PRAGMA query_only = ON")
        self._connection.text_factory = str
        try:
            if not theirs:
                self._rows("BEGIN")
                self._rows("SELECT count(*) FROM sqlite_master")  # The first read takes the snapshot.
            yield
        finally:
            if not theirs and self._connection.in_transaction:
                self._rows("ROLLBACK")
            self._connection.text_factory = text_factory
            self._rows(f"PRAGMA query_only = {was_read_only}")


def _address(path: Path) -> str:
    """How to open a file so that nothing is left beside it.

    A read-only connection to a WAL database makes -wal and -shm files that it can't remove. So one that
    nobody has open is opened for writing, with writes refused, or else as a file that can't change.
    """
    mode = "mode=ro"
    if path.is_file() and first_bytes(path)[18:19] == b"\2" and not Path(f"{path}-wal").exists():
        mode = "mode=rw" if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK) else "immutable=1"
    return f"{path.as_uri()}?{mode}"


def _backquote(node: exp.Expr) -> exp.Expr:
    """SQLite reads a misspelt "name" as a string, but refuses a misspelt `name`."""
    if isinstance(node, exp.Identifier) and node.quoted:
        return exp.Var(this="`" + node.name.replace("`", "``") + "`")
    return node


def _kind(type_: str) -> Kind:
    return next((kind for pattern, kind in _KINDS.items() if re.search(pattern, type_.upper())), "other")
