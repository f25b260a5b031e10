"""Deciding which method serves each component. Numba is imported only where atoms are coupled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlmln.infer.graph import FactorGraph
from sqlmln.infer.independent import Independent, independent_nodes
from sqlmln.infer.part import Part

if TYPE_CHECKING:
    from sqlmln.infer.exact.solver import Elimination
    from sqlmln.infer.sampling.wide import Wide


@dataclass(frozen=True, eq=False)
class Partition:
    exact: tuple[Independent | Elimination, ...]
    wide: Wide | None

    @property
    def methods(self) -> dict[str, int]:
        """How many atoms are solved exactly, if any are."""
        atom_count = sum(len(solver.atoms) for solver in self.exact)
        return {"exact": atom_count} if atom_count else {}


def partition(graph: FactorGraph, table_limit: int) -> Partition:
    atoms, factors = independent_nodes(graph)
    independent = Independent(graph, Part.of(graph, atoms, factors))
    if atoms.all():
        return Partition((independent,), None)

    from sqlmln.infer.components import split_components
    from sqlmln.infer.exact.plan import plan_elimination
    from sqlmln.infer.exact.solver import Elimination

    rest = split_components(Part.of(graph, ~atoms, ~factors))
    exact: list[Independent | Elimination] = [independent]
    if table_limit and (plan := plan_elimination(rest, table_limit)).is_narrow.any():
        exact.append(Elimination(graph, plan))
        if plan.is_narrow.all():
            return Partition(tuple(exact), None)
        rest = rest.select(~plan.is_narrow)

    from sqlmln.infer.sampling.wide import Wide

    return Partition(tuple(exact), Wide(graph, rest))
