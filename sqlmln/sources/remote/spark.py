"""Counting on Spark. The distinct facts are set aside there as local checkpoints, behind temporary views.

A cached table would be computed again when its source changes, so that counts might disagree, and would bring
its whole plan into every plan that reads it.
"""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from pyspark import StorageLevel
from sqlglot import exp

from sqlmln.errors import InputError, IntegerOverflowError
from sqlmln.sources.drivers.source import Parameters, Row, Table
from sqlmln.sources.drivers.spark import Result, SparkSource, columns_of, is_connect, unsubstituted
from sqlmln.sources.engine import TOO_MANY_GROUNDINGS, Columns
from sqlmln.sources.remote.dialects import SPARK
from sqlmln.sources.remote.session import Session, Traffic
from sqlmln.sql.plan import Plan

# Inferring constraints is slow on many joins, and can fail on a union of checkpoints.
_ALWAYS = {"spark.sql.constraintPropagation.enabled": "false"}
# Outside ANSI mode, a number that overflows becomes NULL and no error is raised.
_FOR_PLANS = _ALWAYS | {"spark.sql.ansi.enabled": "true"}
# Each broadcast table takes a whole page of memory, however small it is, and a batch may have hundreds.
_FRUGAL = _FOR_PLANS | {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.enabled": "false",
}
_OUT_OF_MEMORY = ("OutOfMemoryError", "Not enough memory")
_one_at_a_time = threading.RLock()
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
        self._frames: dict[str, Any] = {}
        self._close = weakref.finalize(self, _release, self._spark, self._frames)

    def describe(self, select: exp.Query, parameters: Parameters) -> list[tuple[str, str]]:
        return self._run(self._sql(select, parameters), columns_of)

    def is_usable(self) -> bool:
        return not self._stored or self.source.call(lambda: self._spark.catalog.tableExists(self._stored[-1]))

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        with self._settings(_ALWAYS):
            return super().fetch(select, parameters)

    def run(self, plans: Sequence[Plan]) -> list[Columns]:
        run = super().run
        try:
            with self._settings(_FOR_PLANS):
                return run(plans)
        except InputError as error:
            if not any(word in str(error.__cause__) for word in _OUT_OF_MEMORY):
                raise
        with self._settings(_FRUGAL):
            return [run([plan])[0] for plan in plans]

    def create_table(self, plan: Plan, name: str, replace: bool = False) -> int:
        with self._settings(_FOR_PLANS):
            sql = self._statement([plan], self.speech.sql(plan.select))
            return self.source.write(self._run(sql, lambda frame: frame), name, replace)

    def close(self) -> None:
        self._close()

    def _tables(self) -> tuple[Table, ...]:
        self.traffic.statements += 1
        return self.source.tables()

    def _store(self, names: Sequence[str]) -> None:
        for name in names:
            self._set_aside(name, self._kept[name])
            self._stored.append(name)

    def _set_aside(self, name: str, sql: str) -> None:
        def store(frame: Any) -> None:
            self._frames[name] = frame.localCheckpoint(eager=False, storageLevel=StorageLevel.MEMORY_AND_DISK)
            self._frames[name].createTempView(name)

        self._run(sql, store)

    def _rows(self, sql: str) -> list[Row]:
        return self._run(sql, lambda frame: list(map(tuple, frame.collect())))

    def _run(self, sql: str, read: Callable[[Any], Result]) -> Result:
        self.traffic.statements += 1
        return self.source.call(lambda: read(self._spark.sql(unsubstituted(sql))))

    @contextmanager
    def _settings(self, settings: Mapping[str, str]) -> Iterator[None]:
        """Change the session's settings for a while."""
        conf = self._spark.conf
        with _one_at_a_time:
            current = self.source.call(lambda: {name: conf.get(name) for name in settings})
            before = {name: value for name, value in current.items() if value != settings[name]}
            try:
                self.source.call(lambda: [conf.set(name, settings[name]) for name in before])
                yield
            except InputError as error:
                if settings is not _ALWAYS and any(word in str(error.__cause__) for word in _OVERFLOWS):
                    raise IntegerOverflowError(TOO_MANY_GROUNDINGS) from None
                raise
            finally:
                self.source.call(lambda: [conf.set(name, value) for name, value in before.items()])

    def _transaction(self) -> AbstractContextManager[None]:
        return nullcontext()


def _release(spark: Any, frames: dict[str, Any]) -> None:
    """A session that has ended has let go of everything already."""
    with suppress(Exception):
        while frames:
            name, frame = frames.popitem()
            spark.catalog.dropTempView(name)
            if not is_connect(spark):  # Spark Connect frees a checkpoint with its frame.
                frame._jdf.logicalPlan().rdd().unpersist(False)
