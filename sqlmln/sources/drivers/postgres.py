"""PostgreSQL as a source. Rows leave the server by COPY, and DuckDB parses them."""

import selectors
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.sources.drivers.postgres_connection import Connection, connect, psycopg, safe_name
from sqlmln.sources.drivers.source import Parameters, Row, Source, Table, literal, quote

# These end with the transaction. They make the server write and read literals as we do.
SETTINGS = (
    "SET LOCAL standard_conforming_strings = on; SET LOCAL datestyle = ISO; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex"
)
_TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "uuid": "UUID",
}
_WIDEST_DECIMAL = 38


class PostgresSource(Source):
    """A psycopg connection, or a URL, which is connected only during a snapshot."""

    dialect = "postgres"

    def __init__(self, data: str | Connection) -> None:
        self.data = data
        self.name = (
            "the PostgreSQL connection" if not isinstance(data, str) and data.closed else safe_name(data)
        )

    def tables(self) -> tuple[Table, ...]:
        from sqlmln.sources.drivers.postgres_catalogue import read_tables

        with self._statement() as cursor:
            return read_tables(cursor)

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        sql = self._sql(select, parameters)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.csv")
            with self._statement() as cursor, path.open("wb", buffering=1 << 20) as file:
                columns = cursor.execute(f"SELECT * FROM ({sql}) AS q LIMIT 0").description or []
                with cursor.copy(rf"COPY ({sql}) TO STDOUT (FORMAT csv, NULL '\N', ENCODING 'UTF8')"):
                    _receive(self._connection, file)
            try:
                _load(path, columns, connection, name)
            except (duckdb.ConversionException, duckdb.InvalidInputException) as error:
                cause = str(error).splitlines()[0]
                raise self._error(f"has a value that can't be copied ({cause}). Cast it to text.") from None

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        with self._statement() as cursor:
            return cursor.execute(self._sql(select, parameters)).fetchall()

    def close(self) -> None:
        """Nothing is held between snapshots."""

    @contextmanager
    def _statement(self) -> Iterator[psycopg.Cursor[Any]]:
        """A cursor under a savepoint, so that the snapshot outlives a statement that fails."""
        with self.snapshot():
            try:
                with self._connection.transaction(), tuple_cursor(self._connection) as cursor:
                    yield cursor
            except psycopg.Error as error:
                raise failure(self, error) from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        data = self.data
        with ExitStack() as stack:
            self._connection = stack.enter_context(connect(data)) if isinstance(data, str) else data
            try:
                # Inside the user's own transaction this is a savepoint, and their isolation level holds.
                is_idle = self._connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
                if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
                    raise self._error("is in a transaction that has failed. Roll it back first.")
                stack.enter_context(self._connection.transaction(force_rollback=True))
                level = "ISOLATION LEVEL REPEATABLE READ, " if is_idle else ""
                self._connection.execute(
                    f"SET TRANSACTION {level}READ ONLY; {SETTINGS}; SELECT", prepare=False
                )
            except psycopg.Error as error:
                raise self._error(f"can't be used: {error}. Give a connection that is open.") from None
            yield


def failure(source: Source, error: psycopg.Error) -> InputError:
    """What to tell the user of a statement that failed."""
    cause = error.diag.message_primary or str(error).splitlines()[0]
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return source._error(f"{cause}. Ask for SELECT on it, or use another role.")
    if isinstance(error, psycopg.errors.InFailedSqlTransaction):
        return source._error("is in a transaction that has failed. Roll it back first.")
    if isinstance(error, psycopg.OperationalError):
        return source._error(f"{cause}. Check the server, and try again.")
    return source._refusal(". ".join(filter(None, (cause, error.diag.message_hint))))


def column_type(column: psycopg.Column) -> str:
    """The DuckDB type that a result's column is like."""
    name = _type_name(column)
    return "DECIMAL" if name == "numeric" else _TYPES.get(name, "VARCHAR")


def _type_name(column: psycopg.Column) -> str:
    info = psycopg.postgres.types.get(column.type_code)
    return info.name if info and info.oid == column.type_code else ""  # An array has its element's info.


def tuple_cursor(connection: Connection) -> psycopg.Cursor[Any]:
    """A plain cursor, whatever factories the user has set."""
    return psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row)


def _receive(connection: Connection, file: IO[bytes]) -> None:
    """Write out a COPY that has begun. psycopg's own loop over rows takes several times as long."""
    server = connection.pgconn
    next_row, write = server.get_copy_data, file.write
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)
        while True:
            size, row = next_row(1)
            if size > 0:
                write(row)
            elif size < 0:
                break
            else:
                selector.select()
                server.consume_input()
    for result in list(iter(server.get_result, None)):
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result, connection.info.encoding)


def _load(
    path: Path, columns: list[psycopg.Column], connection: duckdb.DuckDBPyConnection, name: str
) -> None:
    texts = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(columns)))
    rows = (
        f"read_csv({literal(str(path))}, auto_detect = false, header = false, columns = {{{texts}}}, "
        "delim = ',', "
        r"""quote = '"', escape = '"', new_line = '\n', nullstr = '\N', allow_quoted_nulls = false)"""
    )
    values = []
    for index, column in enumerate(columns):
        value, type_ = f"c{index}", _type_name(column)
        if type_ == "bpchar":  # Its padding means nothing.
            value = f"rtrim({value}, ' ')"
        elif type_ == "bytea":
            value = f"unhex({value}[3:])"
        elif (
            type_ == "numeric"
            and column.precision
            and 0 < (column.scale or 0) <= column.precision <= _WIDEST_DECIMAL
        ):
            value = f"TRY_CAST({value} AS DECIMAL({column.precision}, {column.scale}))"  # NaN becomes NULL.
        elif type_ == "numeric":  # It may be a key, which a double would round.
            [(digits, is_whole)] = connection.execute(
                f"SELECT max(length({value})), bool_and(regexp_full_match({value}, '-?[0-9]+')) FROM {rows}"
            ).fetchall()
            whole = is_whole and (
                "BIGINT" if digits <= 18 else "HUGEINT" if digits <= _WIDEST_DECIMAL else "VARCHAR"
            )
            value = f"CAST({value} AS {whole or 'DOUBLE'})"
        elif type_ in _TYPES:
            value = f"CAST({value} AS {_TYPES[type_]})"
        values.append(f"{value} AS {quote(column.name)}")
    connection.execute(f"CREATE TABLE {quote(name)} AS SELECT {', '.join(values)} FROM {rows}")
