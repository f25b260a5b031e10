"""Plans: a SELECT, and the named steps that it reads."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

VALUE = "n"
LARGEST_BIGINT = 2**62


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


@dataclass(frozen=True, eq=False)
class Table:
    """A sparse function of some keys: a table that the engine has, or a step that a plan computes.

    Where it has no row its value is 0. With several worlds, `world` is one more key.
    """

    name: str
    columns: tuple[str, ...]
    definition: exp.Table | Callable[[], Plan]
    rows: int
    """An upper bound, which decides what is safe."""
    expected_rows: float
    """An estimate, which decides what is quick."""
    values: tuple[int, int] | None = None
    """The bounds of the column `n`. A table without one is a set: its value is 1."""
    total: bool = False
    """Whether it has a row for every key."""
    sampled: bool = False

    @property
    def stored(self) -> bool:
        return isinstance(self.definition, exp.Table)

    @cached_property
    def plan(self) -> Plan:
        """A step's own query. Many steps cancel before they are run, so it is built on first use."""
        assert not isinstance(self.definition, exp.Table)
        return self.definition()

    def reference(self) -> exp.Table:
        if isinstance(self.definition, exp.Table):
            return self.definition.copy()
        return exp.Table(this=identifier(self.name))


@dataclass(frozen=True, eq=False)
class Plan:
    select: exp.Query
    inputs: tuple[Table, ...] = ()
    wide: bool = False
    """Whether its numbers may pass 64 bits."""

    def steps(self, ready: Container[Table] = ()) -> list[Table]:
        """The steps to compute, each after those that it reads. Those in `ready` are tables already."""
        found: dict[Table, None] = {}

        def visit(plan: Plan) -> None:
            for table in plan.inputs:
                if not (table.stored or table in found or table in ready):
                    visit(table.plan)
                    found[table] = None

        visit(self)
        return list(found)

    def tree(self) -> exp.Query:
        """The whole plan as one SELECT, with a CTE for each step."""
        query = self.select.copy()
        steps = [
            exp.CTE(this=step.plan.select.copy(), alias=exp.TableAlias(this=identifier(step.name)))
            for step in self.steps()
        ]
        if steps:
            query.set("with_", exp.With(expressions=[*steps, *query.ctes]))
        return query

    def sql(self, dialect: str = "duckdb") -> str:
        return self.tree().sql(dialect, copy=False, pretty=True)
