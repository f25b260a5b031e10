"""A server that is held open: a source of tables, a place to set facts aside, and an engine."""

import json
import uuid
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import duckdb
import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.drivers.source import Parameters, Row, Source, Table
from sqlmln.sources.engine import Columns
from sqlmln.sources.remote.dialects import Dialect
from sqlmln.sql.plan import Plan

_MOST_PLANS = 100
"""A server takes longer to plan a larger batch than it saves."""


@dataclass
class Traffic:
    """The statements sent to a server so far, and the rows of facts or counts that came back."""

    statements: int = 0
    rows: int = 0


class Session(Source):
    most_listed = 0
    """Atoms are always merged in SQL, so that no key leaves the server."""
    speech: ClassVar[Dialect]

    def __init__(self, source: Source, traffic: Traffic) -> None:
        self.source, self.name, self.dialect = source, source.name, source.dialect
        self.traffic = traffic
        self._prefix = f"sqlmln_{uuid.uuid4().hex[:12]}"
        self._kept: dict[str, str] = {}
        """The SELECT behind each name that `keep` gave."""
        self._stored: list[str] = []
        """Those of the names that the server knows."""

    @abstractmethod
    def describe(self, select: exp.Query, parameters: Parameters) -> list[tuple[str, str]]:
        """The name and DuckDB type of each column, without reading a row."""

    @abstractmethod
    def is_usable(self) -> bool:
        """Whether the server still has all that was kept."""

    @abstractmethod
    def create_table(self, plan: Plan, name: str, replace: bool = False) -> int:
        """Store a plan's rows as the user's table, whole or not at all. Returns how many there are."""

    @abstractmethod
    def _tables(self) -> tuple[Table, ...]: ...

    @abstractmethod
    def _store(self, names: Sequence[str]) -> None:
        """Make temporary tables of some kept SELECTs and add them to `_stored`, if the server allows it."""

    @abstractmethod
    def _rows(self, sql: str, wide: bool = False) -> list[Row]: ...

    def tables(self) -> tuple[Table, ...]:
        return self._catalogue

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        self.source.copy(select, parameters, connection, name)

    def keep(self, query: exp.Query) -> exp.Table:
        """A name for a query's rows, which stay in the server until the session is closed."""
        name = f"{self._prefix}_{len(self._kept)}"
        self._kept[name] = self.speech.sql(query)
        return trees.table(name)

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        return self._fetch(self._statement([], self.speech.sql(self.bound(select, parameters))))

    def run(self, plans: Sequence[Plan]) -> list[Columns]:
        """Run plans as one statement, in which each step is named once."""
        if len(plans) > _MOST_PLANS:
            return self.run(plans[:_MOST_PLANS]) + self.run(plans[_MOST_PLANS:])
        if len(plans) != 1 and (not plans or any(plan.select.args.get("order") for plan in plans)):
            return [self.run([plan])[0] for plan in plans]  # A union keeps no order.
        tagged = self._fetch(self._statement(plans, self.speech.batch(plans)), any(p.wide for p in plans))
        texts: list[list[str]] = [[] for _ in plans]
        for tag, fields in tagged:
            texts[tag].append(fields)
        return [_columns(own, plan) for own, plan in zip(texts, plans, strict=True)]

    def explain(self, plan: Plan) -> str:
        """A plan as one SELECT over the user's own tables."""
        steps = [self.speech.step(step, pretty=True) for step in plan.steps()]
        select = self.speech.sql(plan.select, pretty=True)
        for name in reversed(self._kept):
            if any(self.speech.sql(trees.name(name)) in text for text in (*steps, select)):
                steps.insert(0, self._as_step(name))
        return _with(steps, select).replace(f"{self._prefix}_", "facts#")

    @cached_property
    def _catalogue(self) -> tuple[Table, ...]:
        return self._tables()

    def _statement(self, plans: Sequence[Plan], select: str) -> str:
        """`select` under the steps of some plans, and under what is kept but could not be stored."""
        if waiting := list(self._kept)[len(self._stored) :]:
            try:
                self._store(waiting)
            except BaseException:  # A view that can't be read must not fail every later statement.
                for name in set(waiting).difference(self._stored):
                    del self._kept[name]
                raise
        steps = [self._as_step(name) for name in list(self._kept)[len(self._stored) :]]
        steps += map(self.speech.step, dict.fromkeys(step for plan in plans for step in plan.steps()))
        return _with(steps, select)

    def _as_step(self, name: str) -> str:
        return f"{self.speech.sql(trees.name(name))} AS ({self._kept[name]})"

    def _fetch(self, sql: str, wide: bool = False) -> list[Row]:
        rows = self._rows(sql, wide)
        self.traffic.rows += len(rows)
        return rows


def _with(steps: Sequence[str], select: str) -> str:
    return "WITH " + ",\n".join(steps) + f"\n{select}" if steps else select


def _columns(texts: Sequence[str], plan: Plan) -> Columns:
    rows = json.loads(f"[{','.join(texts)}]")
    names = (f"c{place}" for place in range(len(plan.select.selects)))
    return [_array([row.get(name) for row in rows], plan.wide) for name in names]


def _array(values: list[Any], wide: bool) -> NDArray[Any]:
    kinds = set(map(type, values))
    if wide or not kinds <= {int, float}:
        return np.array(values, dtype=object)
    return np.array(values, dtype=np.float64 if float in kinds else np.int64)
