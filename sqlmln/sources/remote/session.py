"""A server that is held open: a source of tables, a place to set facts aside, and an engine."""

import json
import uuid
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any, ClassVar

import duckdb
import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from sqlmln.sources import trees
from sqlmln.sources.drivers.source import Parameters, Row, Source, Table
from sqlmln.sources.engine import Columns
from sqlmln.sources.remote.dialects import Dialect
from sqlmln.sources.remote.reuse import Reuse
from sqlmln.sql.plan import Plan
from sqlmln.sql.plan import Table as Step

_MOST_PLANS = 100
"""A server takes longer to plan a larger batch than it saves."""


@dataclass
class Traffic:
    """The statements sent to a server so far, and the rows of facts or counts that came back."""

    statements: int = 0
    rows: int = 0


class Session(Source):
    most_listed = 10_000
    is_remote = True
    speech: ClassVar[Dialect]
    _can_store = True

    def __init__(self, source: Source, traffic: Traffic) -> None:
        self.source, self.name, self.dialect = source, source.name, source.dialect
        self.traffic = traffic
        self._prefix = f"sqlmln_{uuid.uuid4().hex[:12]}"
        self._kept: dict[str, str] = {}
        """The SELECT behind each name that `keep` gave."""
        self._stored: list[str] = []
        """Those of the names that the server knows."""
        self._steps: dict[Step, str] = {}
        """The steps that are stored, and their names."""
        self._reuse = Reuse(self.speech.inlines_steps)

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
        """Make temporary tables of some kept SELECTs and add them to `_stored`."""

    @abstractmethod
    def _rows(self, sql: str) -> list[Row]: ...

    def tables(self) -> tuple[Table, ...]:
        return self._catalogue

    def copy(
        self, select: exp.Query, parameters: Parameters, connection: duckdb.DuckDBPyConnection, name: str
    ) -> None:
        self.source.copy(select, parameters, connection, name)

    def keep(self, query: exp.Query) -> exp.Table:
        """A name for a query's rows, which stay in the server until the session is closed."""
        return trees.table(self._keep(self.speech.sql(query)))

    def fetch(self, select: exp.Query, parameters: Parameters | None = None) -> list[Row]:
        return self._fetch(self._statement([], self.speech.sql(self.bound(select, parameters))))

    def run(self, plans: Sequence[Plan]) -> list[Columns]:
        """Run plans as one statement, in which each step is named once."""
        if len(plans) > _MOST_PLANS:
            return self.run(plans[:_MOST_PLANS]) + self.run(plans[_MOST_PLANS:])
        if len(plans) != 1 and (not plans or any(plan.select.args.get("order") for plan in plans)):
            return [self.run([plan])[0] for plan in plans]  # A union keeps no order.
        tagged = self._fetch(self._statement(plans, self.speech.batch(plans)))
        texts: list[list[str]] = [[] for _ in plans]
        for tag, fields in tagged:
            texts[tag].append(fields)
        return [_columns(own, plan) for own, plan in zip(texts, plans, strict=True)]

    def explain(self, plan: Plan) -> str:
        """A plan as one SELECT over the user's own tables."""
        steps = [self.speech.cte(step.name, self.speech.select(step, pretty=True)) for step in plan.steps()]
        select = self.speech.sql(plan.select, pretty=True)
        for name in reversed(self._kept):
            if any(self.speech.sql(trees.name(name)) in text for text in (*steps, select)):
                steps.insert(0, self.speech.cte(name, self._kept[name]))
        return _with(steps, select).replace(f"{self._prefix}_", "facts#")

    @cached_property
    def _catalogue(self) -> tuple[Table, ...]:
        return self._tables()

    def _keep(self, sql: str) -> str:
        name = f"{self._prefix}_{len(self._kept)}"
        self._kept[name] = sql
        return name

    def _statement(self, plans: Sequence[Plan], select: str) -> str:
        """`select` under the steps of some plans, and under what is kept but could not be stored."""
        if not self._can_store:
            return _with([*starmap(self.speech.cte, self._kept.items()), *self._ctes(plans)], select)
        for step in self._reuse.choose(plans, self._steps):
            self._steps[step] = self._keep(_with(self._ctes([step.plan]), self.speech.select(step)))
        if waiting := list(self._kept)[len(self._stored) :]:
            try:
                self._store(waiting)
            except BaseException:  # A view that can't be read must not fail every later statement.
                for name in set(waiting).difference(self._stored):
                    del self._kept[name]
                self._steps = {step: name for step, name in self._steps.items() if name in self._kept}
                raise
        return _with(self._ctes(plans), select)

    def _ctes(self, plans: Sequence[Plan]) -> list[str]:
        steps = dict.fromkeys(step for plan in plans for step in plan.steps(self._steps))
        read = dict.fromkeys(
            table for plan in (*plans, *(one.plan for one in steps)) for table in plan.inputs
        )
        return [
            *(self.speech.synonym(step.name, self._steps[step]) for step in read if step in self._steps),
            *(self.speech.cte(step.name, self.speech.select(step)) for step in steps),
        ]

    def _fetch(self, sql: str) -> list[Row]:
        rows = self._rows(sql)
        self.traffic.rows += len(rows)
        return rows


def _with(steps: Sequence[str], select: str) -> str:
    if steps and select.startswith("WITH"):
        select = f"SELECT * FROM ({select}) AS q"
    return "WITH " + ",\n".join(steps) + f"\n{select}" if steps else select


def _columns(texts: Sequence[str], plan: Plan) -> Columns:
    rows = json.loads(f"[{','.join(texts)}]")
    names = (f"c{place}" for place in range(len(plan.select.selects)))
    return [_array([row.get(name) for row in rows], plan.wide) for name in names]


def _array(values: list[Any], wide: bool) -> NDArray[Any]:
    kinds = set(map(type, values))
    if type(None) in kinds:
        filled = _array([0 if value is None else value for value in values], wide)
        return np.ma.masked_array(filled, [value is None for value in values])
    if wide or not kinds <= {int, float}:
        return np.array(values, dtype=object)
    return np.array(values, dtype=np.float64 if float in kinds else np.int64)
