"""Counting inside PostgreSQL.

The distinct facts are read, from one snapshot, into temporary tables. These last no longer than the
connection, and no other connection sees them. A role that may make none counts straight from its views, in
one read-only transaction that lasts as long as the session.
"""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from sqlglot import exp

from sqlmln.errors import IntegerOverflowError, LimitError
from sqlmln.sources.drivers.postgres import PostgresSource, column_type, failure, tuple_cursor
from sqlmln.sources.drivers.postgres_catalogue import read_tables
from sqlmln.sources.drivers.postgres_connection import Connection, connect, psycopg
from sqlmln.sources.drivers.results import destination, unwritable
from sqlmln.sources.drivers.source import Parameters, Row, Table
from sqlmln.sources.remote.dialects import POSTGRES
from sqlmln.sources.remote.session import Session, Traffic
from sqlmln.sql.plan import Plan

# A step has no statistics, so the server may take it for one row and loop over it. Compiling a batch takes
# longer than running it. The last setting ends a statement whose client has died.
_SETTINGS = """
SELECT has_database_privilege(current_database(), 'TEMP')
       AND current_setting('transaction_read_only') = 'off',
       count(set_config(name, value, {local}))
FROM (VALUES ('standard_conforming_strings', 'on'), ('DateStyle', 'ISO'), ('extra_float_digits', '3'),
             ('enable_nestloop', 'off'), ('jit', 'off'),
             ('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 65536)::text),
             ('client_connection_check_interval', CASE WHEN version() LIKE '%linux%' THEN '1000' END)
     ) AS wanted (name, value)
WHERE value IS NOT NULL AND current_setting(name, true) IS NOT NULL"""
# For the user's own SELECTs. A temporary table may be filled even so.
_READ_ONLY = "SELECT set_config('transaction_read_only', 'on', true)"
_ANY_JOIN = ", set_config('enable_nestloop', 'on', true)"
_IDLE = psycopg.pq.TransactionStatus.IDLE


class PostgresSession(Session):
    speech = POSTGRES

    def __init__(self, source: PostgresSource, traffic: Traffic) -> None:
        super().__init__(source, traffic)
        self._data, self._is_ours = source.data, isinstance(source.data, str)
        self._connection = connect(source.data) if isinstance(source.data, str) else source.data
        self._close = weakref.finalize(self, _release, self._connection, self._is_ours, self._stored)
        with self._cursor(settle=False) as cursor:
            self._can_store = self._execute(cursor, self._settings).fetchall()[0][0]
        if not self._can_store and not self._is_ours:
            raise self._error(
                "may not make temporary tables. Give its postgresql:// URL instead of the connection, so "
                "that one snapshot can be held. Or ask for GRANT TEMPORARY, and leave read-only mode."
            )
        if not self._can_store:
            with self._cursor() as cursor:
                self._execute(cursor, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def describe(self, select: exp.Query, parameters: Parameters) -> list[tuple[str, str]]:
        with self._cursor() as cursor:
            self._execute(cursor, f"SELECT * FROM ({self._sql(select, parameters)}) AS q LIMIT 0")
            return [(column.name, column_type(column)) for column in cursor.description or ()]

    def is_usable(self) -> bool:
        if self._connection.closed or self._is_ours or not self._stored:
            return not self._connection.closed
        # The user may have rolled back the transaction in which they were made.
        return bool(self._rows(f"SELECT to_regclass('pg_temp.{self._stored[-1]}') IS NOT NULL")[0][0])

    def create_table(self, plan: Plan, name: str, replace: bool = False) -> int:
        table, exists, place = destination(self._data, name, replace)
        select = self._statement([plan], self.speech.sql(plan.select))
        opened = nullcontext(self._connection) if self._can_store else connect(str(self._data))
        try:
            with opened as connection, connection.transaction(), tuple_cursor(connection) as cursor:
                if not (self._can_store and self._is_ours):
                    self._execute(cursor, _SETTINGS.format(local="true"))
                if exists:
                    self._execute(cursor, f"DROP TABLE {table}")
                return self._execute(cursor, f"CREATE TABLE {table} AS {select}").rowcount
        except psycopg.Error as error:
            raise unwritable(name, error, place) from None

    def close(self) -> None:
        self._close()

    @property
    def _settings(self) -> str:
        return _SETTINGS.format(local=not self._is_ours)

    def _tables(self) -> tuple[Table, ...]:
        with self._cursor() as cursor:
            self.traffic.statements += 2
            return read_tables(cursor)

    def _store(self, names: Sequence[str]) -> None:
        with self.snapshot(), self._cursor() as cursor:
            for name in names:
                self._execute(cursor, f"CREATE TEMP TABLE {name} AS {self._kept[name]} WITH NO DATA")
            with self._connection.transaction():  # Read-only mode ends with this savepoint.
                self.traffic.statements += 2
                self._execute(cursor, _READ_ONLY + _ANY_JOIN * (names[0] not in self._steps.values()))
                for name in names:
                    self._execute(cursor, f"INSERT INTO {name} {self._kept[name]}")
            self._execute(cursor, f"ANALYZE {', '.join(names)}")
        self._stored += names

    def _rows(self, sql: str) -> list[Row]:
        with self._cursor() as cursor:
            return self._execute(cursor, sql).fetchall()

    def _execute(self, cursor: psycopg.Cursor[Any], sql: str) -> psycopg.Cursor[Any]:
        """On Ctrl-C, psycopg cancels the statement on the server before it raises."""
        self.traffic.statements += 1
        return cursor.execute(sql, prepare=False)

    @contextmanager
    def _cursor(self, settle: bool = True) -> Iterator[psycopg.Cursor[Any]]:
        """A cursor. A transaction that is open outlives its failure, and a user's settings are put back."""
        with self._errors(), tuple_cursor(self._connection) as cursor:
            is_idle = self._connection.info.transaction_status == _IDLE
            if self._in_snapshot or (self._is_ours and is_idle):
                yield cursor
                return
            with self._connection.transaction(force_rollback=True):
                self.traffic.statements += 2
                if settle and not self._is_ours:
                    self._execute(cursor, self._settings)
                yield cursor

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._errors(), tuple_cursor(self._connection) as cursor:
            is_idle = self._connection.info.transaction_status == _IDLE
            with self._connection.transaction():
                self.traffic.statements += 2
                if is_idle:
                    self._execute(cursor, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                with nullcontext() if self._is_ours else self._borrowed(cursor):
                    yield

    @contextmanager
    def _borrowed(self, cursor: psycopg.Cursor[Any]) -> Iterator[None]:
        """Our settings, for a while. SET LOCAL would last to the end of the user's own transaction."""
        before = cursor.execute("SELECT name, setting FROM pg_settings WHERE context = 'user'").fetchall()
        self._execute(cursor, self._settings)
        yield
        ours = [
            (name, value) for name, value in before if f"'{name}'" in _SETTINGS and "read_only" not in name
        ]
        cursor.executemany("SELECT set_config(%s, %s, true)", ours)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (
            psycopg.errors.DiskFull,
            psycopg.errors.OutOfMemory,
            psycopg.errors.ConfigurationLimitExceeded,
        ) as error:
            cause = error.diag.message_primary
            raise LimitError(f"{self.name}: {cause}. Use fewer variables, or --sample.") from None
        except psycopg.errors.NumericValueOutOfRange as error:
            if self._in_snapshot:  # The user's own view did it.
                raise failure(self, error) from None
            raise IntegerOverflowError(
                f"{self.name}: {error.diag.message_primary}. Use fewer variables."
            ) from None
        except psycopg.Error as error:
            raise failure(self, error) from None


def _release(connection: Connection, is_ours: bool, tables: Sequence[str]) -> None:
    """Closing a connection drops its tables too, but only some time after it has returned."""
    if tables:
        with suppress(psycopg.Error), nullcontext() if is_ours else connection.transaction():
            connection.execute(f"DROP TABLE IF EXISTS {', '.join(f'pg_temp.{name}' for name in tables)}")
    if is_ours:
        connection.close()
