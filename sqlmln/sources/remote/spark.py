"""Counting on Spark. The distinct facts are cached there, as temporary views of the session."""

import weakref
from collections.abc import Callable, Iterator, Reversible, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from sqlglot import exp

from sqlmln.errors import InputError, IntegerOverflowError
from sqlmln.sources.drivers.source import Parameters, Row, Table
from sqlmln.sources.drivers.spark import Result, SparkSource, columns_of, unsubstituted
from sqlmln.sources.engine import TOO_MANY_GROUNDINGS
from sqlmln.sources.remote.dialects import SPARK
from sqlmln.sources.remote.session import Session, Traffic
from sqlmln.sql.plan import Plan

_STRICT = "spark.sql.ansi.enabled"
_OVERFLOWS = (
    "ARITHMETIC_OVERFLOW",
    "NUMERIC_VALUE_OUT_OF_RANGE",
    "CAST_OVERFLOW",
    "DECIMAL_PRECISION_EXCEEDS",
)


class SparkSession(Session):
    speech = SPARK
    source: SparkSource

    def __init__(self, source: SparkSource, traffic: Traffic) -> None:
        super().__init__(source, traffic)
        self._spark = source.spark
        self._close = weakref.finalize(self, _release, self._spark, self._kept)

    def describe(self, select: exp.Query, parameters: Parameters) -> list[tuple[str, str]]:
        return self._run(self._sql(select, parameters), columns_of)

    def is_usable(self) -> bool:
        return not self._stored or self.source.call(lambda: self._spark.catalog.tableExists(self._stored[-1]))

    def create_table(self, plan: Plan, name: str, replace: bool = False) -> int:
        sql = self._statement([plan], self.speech.sql(plan.select))
        with self._strictly() if plan.wide else nullcontext():
            return self.source.write(self._run(sql, lambda frame: frame), name, replace)

    def close(self) -> None:
        self._close()

    def _tables(self) -> tuple[Table, ...]:
        self.traffic.statements += 1
        return self.source.tables()

    def _store(self, names: Sequence[str]) -> None:
        for name in names:
            self._run(f"CACHE LAZY TABLE {name} AS {self._kept[name]}", lambda _: None)
            self._stored.append(name)

    def _rows(self, sql: str, wide: bool = False) -> list[Row]:
        with self._strictly() if wide else nullcontext():
            return self._run(sql, lambda frame: list(map(tuple, frame.collect())))

    def _run(self, sql: str, read: Callable[[Any], Result]) -> Result:
        self.traffic.statements += 1
        return self.source.call(lambda: read(self._spark.sql(unsubstituted(sql))))

    @contextmanager
    def _strictly(self) -> Iterator[None]:
        """Outside ANSI mode, a number that overflows becomes NULL and no error is raised."""
        settings = self._spark.conf
        before = self.source.call(lambda: settings.get(_STRICT))
        settings.set(_STRICT, "true")
        try:
            yield
        except InputError as error:
            if not any(word in str(error.__cause__) for word in _OVERFLOWS):
                raise
            raise IntegerOverflowError(TOO_MANY_GROUNDINGS) from None
        finally:
            self.source.call(lambda: settings.set(_STRICT, before))

    def _transaction(self) -> AbstractContextManager[None]:
        return nullcontext()


def _release(spark: Any, names: Reversible[str]) -> None:
    """Dropping a view frees its cache. A session that has ended has dropped them all."""
    with suppress(Exception):
        for name in reversed(names):
            spark.catalog.dropTempView(name)
