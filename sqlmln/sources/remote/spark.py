"""Counting on Spark. The distinct facts are cached there, as temporary views of the session."""

import weakref
from collections.abc import Iterator, Reversible, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from sqlglot import exp

from sqlmln.errors import IntegerOverflowError
from sqlmln.sources.drivers.source import Parameters, Row, Table
from sqlmln.sources.drivers.spark import SparkSource, columns_of, unsubstituted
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
        with self.source.running():
            return columns_of(self._frame(self._sql(select, parameters)))

    def is_usable(self) -> bool:
        with self.source.running():
            return not self._stored or bool(self._spark.catalog.tableExists(self._stored[-1]))

    def create_table(self, plan: Plan, name: str, replace: bool = False) -> int:
        with self.source.running(), self._strictly() if plan.wide else nullcontext():
            return self.source.write(
                self._frame(self._statement([plan], self.speech.sql(plan.select))), name, replace
            )

    def close(self) -> None:
        self._close()

    def _tables(self) -> tuple[Table, ...]:
        self.traffic.statements += 1
        return self.source.tables()

    def _store(self, names: Sequence[str]) -> None:
        with self.source.running():
            for name in names:
                self._frame(f"CACHE LAZY TABLE {name} AS {self._kept[name]}")
                self._stored.append(name)

    def _rows(self, sql: str, wide: bool = False) -> list[Row]:
        with self.source.running(), self._strictly() if wide else nullcontext():
            return list(map(tuple, self._frame(sql).collect()))

    def _frame(self, sql: str) -> Any:
        self.traffic.statements += 1
        return self._spark.sql(unsubstituted(sql))

    @contextmanager
    def _strictly(self) -> Iterator[None]:
        """Outside ANSI mode, a number that overflows becomes NULL and no error is raised."""
        before = self._spark.conf.get(_STRICT)
        self._spark.conf.set(_STRICT, "true")
        try:
            yield
        except Exception as error:
            if not any(word in str(error) for word in _OVERFLOWS):
                raise
            raise IntegerOverflowError(TOO_MANY_GROUNDINGS) from None
        finally:
            self._spark.conf.set(_STRICT, before)

    def _transaction(self) -> AbstractContextManager[None]:
        return nullcontext()


def _release(spark: Any, names: Reversible[str]) -> None:
    """Dropping a view frees its cache. A session that has ended has dropped them all."""
    with suppress(Exception):
        for name in reversed(names):
            spark.catalog.dropTempView(name)
