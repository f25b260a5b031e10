"""Spark as a source: a SparkSession, or the `sc://` URL of a Spark Connect server."""

import re
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any, TypeVar

import duckdb
from sqlglot import exp

from sqlmln.errors import InputError
from sqlmln.sources import trees
from sqlmln.sources.drivers.duck import arrow_view, kind_of
from sqlmln.sources.drivers.results import destination, unwritable
from sqlmln.sources.drivers.source import Column, Parameters, Row, Source, Table, quote

_MISSING = "Spark needs its client. Run: pip install 'sqlmln[spark]'"
try:
    from pyspark.errors import AnalysisException, PySparkException
except ImportError:
    raise InputError(_MISSING) from None

Result = TypeVar("Result")
_TYPES = {
    "int": "INTEGER",
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
}
_TEXTS = ("string", "char", "varchar")
_RETRIES = 4
"""The client's own number would wait ten minutes for a server that is down."""


class SparkSource(Source):
    dialect = "spark"

    def __init__(self, data: Any) -> None:
        self.data = data
        # What follows the port may hold a token.
        host = re.match(r"sc://([^/;]*@)?([^/;]*)", data) if isinstance(data, str) else None
        self.name = f"sc://{host[2]}" if host else "the Spark session"

    @cached_property
    def spark(self) -> Any:
        if not isinstance(self.data, str):
            return self.data
        try:
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise InputError(_MISSING) from None
        try:
            spark = SparkSession(self.data)
        except (PySparkException, ValueError):
            raise InputError("The Spark address can't be read. Write sc://HOST:PORT/;token=TOKEN.") from None
        spark.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
        return spark

    def tables(self) -> tuple[Table, ...]:
        """Those of the current schema, and the temporary views. A schema file may name any other."""

        def read() -> Iterator[Table]:
            for name in dict.fromkeys(row[1] for row in self.spark.sql("SHOW TABLES").collect()):
                if not re.fullmatch(r"sqlmln_[0-9a-f]{12}_\d+", name):
                    with suppress(AnalysisException):  # A view of a table that is gone.
                        columns = columns_of(self.spark.table(_quoted(name)))
                        yield Table(name, tuple(Column(*own, kind_of(own[1])) for own in columns))

        return self.call(lambda: tuple(read()))

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        rows = self.call(lambda: self.spark.sql(self._sql(select, parameters)).toArrow())
        with arrow_view(connection, rows) as (view, _):
            connection.execute(f"CREATE TABLE {quote(name)} AS FROM {view}")

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        return list(map(tuple, self.call(lambda: self.spark.sql(self._sql(select, parameters)).collect())))

    def write(self, frame: Any, name: str, replace: bool) -> int:
        """Save a frame as a table, and count its rows. An old table goes only when the new one is whole."""
        _, exists, place = destination(self.spark, name, replace)
        *schema, bare = map(_quoted, name.split("."))
        table, draft = (".".join([*schema, last]) for last in (bare, f"sqlmln_{uuid.uuid4().hex}"))

        def save() -> int:
            try:
                frame.write.saveAsTable(draft)
                if exists:
                    self.spark.sql(f"DROP TABLE {table}")
                self.spark.sql(f"ALTER TABLE {draft} RENAME TO {table}")
            except AnalysisException as error:
                raise unwritable(name, error, place) from None
            finally:
                self.spark.sql(f"DROP TABLE IF EXISTS {draft}")
            return int(self.spark.table(table).count())

        return self.call(save)

    def close(self) -> None:
        if isinstance(self.data, str) and (spark := self.__dict__.pop("spark", None)):
            spark.stop()

    def call(self, work: Callable[[], Result]) -> Result:
        """Do some work on Spark so that Ctrl-C stops it, and put its failures in plain words."""
        try:
            return _interruptibly(self.spark, work)
        except AnalysisException as error:
            raise self._refusal(_cause(error)) from None
        except Exception as error:
            is_sparks = re.match("py4j|pyspark|grpc", type(error).__module__)
            if not is_sparks and not isinstance(error, ConnectionError):
                raise
            raise self._error(f"{_cause(error)}. Check the server, and try again.") from error

    def _sql(self, select: exp.Expr, parameters: Parameters | None) -> str:
        return unsubstituted(super()._sql(select, parameters))

    def _transaction(self) -> AbstractContextManager[None]:
        return nullcontext()  # Spark has none.


def _interruptibly(spark: Any, work: Callable[[], Result]) -> Result:
    """A statement starts job after job. So it runs in a thread, whose jobs are cancelled until it ends."""
    tag = f"sqlmln_{uuid.uuid4().hex}"
    if is_connect(spark):
        mark, cancel = spark.addTag, spark.interruptTag
    else:  # Here a session's own tags can be cancelled only by the thread that set them.
        mark, cancel = spark.sparkContext.addJobTag, spark.sparkContext.cancelJobsWithTag

    def marked() -> Result:
        if is_connect(spark):  # Its client gives a checkpoint to the thread's active session.
            spark._set_default_and_active_session(spark)
        mark(tag)
        return work()

    thread = ThreadPoolExecutor(1)
    future = thread.submit(marked)
    try:
        return future.result()
    finally:
        while not future.done():
            cancel(tag)
            wait([future], timeout=0.2)
        thread.shutdown()


def is_connect(spark: Any) -> bool:
    return ".connect." in type(spark).__module__


def columns_of(frame: Any) -> list[tuple[str, str]]:
    """The name and DuckDB type of each column."""
    spelt = [(field.name, field.dataType.simpleString()) for field in frame.schema.fields]
    return [
        (name, _TYPES.get(own, "VARCHAR" if own.startswith(_TEXTS) else own.upper())) for name, own in spelt
    ]


def unsubstituted(sql: str) -> str:
    """Spark would fill in ${name}, even inside quotes."""
    return sql.replace("${", "$\\u007B")


def _quoted(name: str) -> str:
    return trees.name(name).sql("spark")


def _cause(error: Exception) -> str:
    lines = str(getattr(error, "java_exception", error)).strip().splitlines()
    return (lines or [type(error).__name__])[0].partition(" SQLSTATE")[0].rstrip(".;")
