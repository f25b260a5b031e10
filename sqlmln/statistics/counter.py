"""A planner and an engine together, with the tables that have been fetched."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sqlmln.sources.engine import Columns, Engine
from sqlmln.sql.algebra import Expression, Lookup
from sqlmln.sql.plan import Table
from sqlmln.sql.planner import Planner
from sqlmln.sql.select import contents, histogram
from sqlmln.statistics.arrays import Array, Indices


@dataclass(frozen=True)
class Contents:
    world: Indices
    keys: Columns
    values: Array


class Counter:
    def __init__(self, planner: Planner, engine: Engine) -> None:
        self.planner, self.engine = planner, engine
        self.catalogue, self.evidence = planner.catalogue, planner.evidence
        self._contents: dict[Table, Contents] = {}
        self._spreads: dict[Table, tuple[float, int]] = {}

    def fetch(self, expressions: Iterable[Expression]) -> None:
        """Fetch, in one batch, the tables that some expressions read."""
        leaves = (leaf for expression in expressions for leaf in expression.leaves)
        self._fetch(leaf.table for leaf in leaves if isinstance(leaf, Lookup))

    def contents(self, table: Table) -> Contents:
        self._fetch([table])
        return self._contents[table]

    def spread(self, lookup: Lookup) -> tuple[float, int]:
        """The mean and the largest of a table's values."""
        if lookup.table not in self._spreads:
            *_, values, counts = self.engine.run([histogram(self.catalogue, lookup.present, [lookup])])[0]
            mean = float(values.astype(float) @ counts / max(1, counts.sum()))
            self._spreads[lookup.table] = mean, int(values.max(initial=0))
        return self._spreads[lookup.table]

    def split_world(self, columns: Columns) -> tuple[Indices, Columns]:
        """A result's worlds, and its other columns."""
        if self.evidence.has_worlds:
            return columns[0].astype(np.intp), columns[1:]
        return np.zeros(len(columns[0]), dtype=np.intp), columns

    def _fetch(self, tables: Iterable[Table]) -> None:
        missing = [table for table in dict.fromkeys(tables) if table not in self._contents]
        results = self.engine.run([contents(self.catalogue, table) for table in missing]) if missing else []
        for table, result in zip(missing, results, strict=True):
            world, columns = self.split_world(result)
            values = columns[-1] if table.values else np.ones(len(world), dtype=np.int8)
            self._contents[table] = Contents(world, columns[: len(table.columns)], values)
