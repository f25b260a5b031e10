"""Classes of atoms, counted in SQL without listing the atoms.

The atoms are the product of some axes, usually one domain for each argument. Constants fall into classes by
the tables of their own axis, and products of classes cover all the atoms. A table over several axes touches
few of them, and those are moved to their own classes by inclusion and exclusion: so a class may have a
negative multiplicity, which cancels when equal rows are merged.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from sqlmln.errors import LimitError
from sqlmln.sources.engine import Columns
from sqlmln.sql.algebra import Equal, Expression, Leaf, Lookup, multiply, rename, variables_of
from sqlmln.sql.plan import LARGEST_BIGINT, Plan
from sqlmln.sql.select import histogram
from sqlmln.statistics.arrays import Array, Indices, matches
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.field import Entries, Field, Ranges, check_entries

MOST_COLUMNS = 500
_MOST_PARTIAL_SCOPES = 8

Item = TypeVar("Item")
Scope = frozenset[int]
"""The axes that a table depends on."""
Request = tuple[Sequence[Lookup], Sequence[Leaf], Ranges]


@dataclass(frozen=True)
class _Query:
    plan: Plan
    covered: Scope
    required: Sequence[Sequence[Expression]]
    """For each scope whose tables must have a row, its values."""
    values: Sequence[Expression]


@dataclass(frozen=True)
class Cells:
    world: Indices
    multiplicity: Array
    columns: dict[Expression, Array]
    """The values that are not 0 throughout."""

    def leaf(self, leaf: Leaf, ranges: Ranges, dtype: DTypeLike) -> Field:
        variables = [variable for variable in leaf.variables if variable in ranges]
        if not variables:
            return Field(self._column(leaf).astype(dtype))
        shape = [len(ranges[variable]) for variable in variables]
        table = np.zeros((math.prod(shape), len(self.world)), dtype=dtype)
        for number, instance in enumerate(_instances(leaf, ranges)):
            table[number] = self._column(instance)
        place, row = np.nonzero(table)
        places = dict(zip(variables, np.unravel_index(place, [max(size, 1) for size in shape]), strict=True))
        return Field(0, [Entries(row, places, table[place, row])])

    def _column(self, value: Expression) -> Array:
        # An equality of two keys has become a number.
        return (
            self.columns[value]
            if value in self.columns
            else np.full(len(self.world), 0 if value.leaves else value.low)
        )

    def times(self, other: "Cells") -> "Cells":
        pairs = np.bincount(self.world)[: other.world.max(initial=-1) + 1]
        check_entries(
            int(pairs @ np.bincount(other.world)[: len(pairs)]) * (len(self.columns | other.columns) + 8)
        )
        here, there = matches(self.world, other.world)
        columns = {value: column[here] for value, column in self.columns.items()}
        columns |= {value: column[there] for value, column in other.columns.items()}
        return Cells(self.world[here], self.multiplicity[here] * other.multiplicity[there], columns)

    def without(self, values: Sequence[Expression], sign: int) -> "Cells":
        columns = {value: column for value, column in self.columns.items() if value not in values}
        return Cells(self.world, sign * self.multiplicity, columns)


def column_count(leaves: Sequence[Leaf], ranges: Ranges) -> int:
    """How many more columns the ranging variables would add."""
    sizes = ([len(ranges[one]) for one in leaf.variables if one in ranges] for leaf in leaves)
    return sum(math.prod(size) for size in sizes if size)


def count_cells(counter: Counter, requests: Sequence[Request]) -> list[Cells]:
    """For each product of axes, the classes of its atoms. All come from one batch of plans.

    Where there are several axes, each has one variable.
    """
    planned = [_queries(counter, axes, leaves, ranges) for axes, leaves, ranges in requests]
    results = iter(counter.engine.run([query.plan for queries in planned for query in queries]))
    return [
        _combine(counter, axes, queries, [next(results) for _ in queries])
        for (axes, _, _), queries in zip(requests, planned, strict=True)
    ]


def _queries(
    counter: Counter, axes: Sequence[Lookup], leaves: Sequence[Leaf], ranges: Ranges
) -> list[_Query]:
    scopes: dict[Scope, list[Expression]] = {frozenset([axis]): [] for axis in range(len(axes))}
    for value in dict.fromkeys(
        value for leaf in leaves for value in _instances(leaf, ranges) if value.leaves
    ):
        used = [number for number, axis in enumerate(axes) if axis.variables.keys() & value.variables.keys()]
        scopes.setdefault(frozenset(used or [0]), []).append(value)
    everything = frozenset(range(len(axes)))
    partial = [scope for scope in scopes if 1 < len(scope) < len(axes)]
    if len(partial) > _MOST_PARTIAL_SCOPES:
        raise LimitError(
            "The formulas tie a predicate's arguments together in too many ways to count its atoms exactly. "
            "Leave it out of --query, or use --sample."
        )

    # Each query: the axes it covers, the scopes whose tables must have a row, and the scopes it reads.
    singles = [frozenset([axis]) for axis in range(len(axes))]
    queries: list[tuple[Scope, Sequence[Scope], Sequence[Scope]]] = [
        (single, (), [single]) for single in singles
    ]
    for touched in _subsets(partial):
        # Tables that share no axis are counted apart and multiplied, since their join is a cross product.
        if _is_connected(touched):
            covered = frozenset().union(*touched)
            queries.append((covered, touched, [*(singles[axis] for axis in sorted(covered)), *touched]))
    if len(axes) > 1 and everything in scopes:
        queries.append((everything, [everything], list(scopes)))

    def query(covered: Scope, touched: Sequence[Scope], read: Sequence[Scope]) -> _Query:
        supports = [_support(counter, scopes[scope]) for scope in touched]
        # A table's keys are in their domains, so a whole domain adds nothing to a join.
        own = [axes[axis] for axis in sorted(covered) if not (touched and _is_domain(counter, axes[axis]))]
        values = [value for scope in read for value in scopes[scope]]
        plan = histogram(counter.catalogue, multiply([*supports, *own]), values)
        return _Query(plan, covered, [scopes[scope] for scope in touched], values)

    return list(itertools.starmap(query, queries))


def _combine(
    counter: Counter, axes: Sequence[Lookup], queries: Sequence[_Query], fetched: Sequence[Columns]
) -> Cells:
    exact = np.int64 if math.prod(axis.table.rows for axis in axes) < LARGEST_BIGINT >> 16 else object
    results = []
    for query, result in zip(queries, fetched, strict=True):
        world, (*columns, counts) = counter.split_world(result)
        results.append(Cells(world, counts.astype(exact), dict(zip(query.values, columns, strict=True))))

    parts = []
    for chosen in _disjoint(range(len(axes), len(queries)), queries):
        covered = frozenset[int]().union(*(queries[number].covered for number in chosen))
        numbers = [*chosen, *(axis for axis in range(len(axes)) if axis not in covered)]
        whole = reduce(Cells.times, (results[number] for number in numbers))
        for dropped in _subsets([values for number in chosen for values in queries[number].required]):
            parts.append(
                whole.without([value for values in dropped for value in values], (-1) ** len(dropped))
            )
    values = list({value: None for part in parts for value in part.columns})
    return Cells(
        np.concatenate([part.world for part in parts]),
        np.concatenate([part.multiplicity for part in parts]),
        {value: np.concatenate([part._column(value) for part in parts]) for value in values},
    )


def _instances(leaf: Leaf, ranges: Ranges) -> Iterator[Expression]:
    variables = [variable for variable in leaf.variables if variable in ranges]
    for keys in itertools.product(*(ranges[variable].tolist() for variable in variables)):
        yield rename(leaf, dict(zip(variables, keys, strict=True)))


def _subsets(scopes: Sequence[Item]) -> Iterator[tuple[Item, ...]]:
    return (subset for size in range(len(scopes) + 1) for subset in itertools.combinations(scopes, size))


def _is_connected(scopes: Sequence[Scope]) -> bool:
    reached = frozenset(scopes[0] if scopes else ())
    for _ in scopes:
        reached = reached.union(*(scope for scope in scopes if scope & reached))
    return bool(scopes) and all(scope <= reached for scope in scopes)


def _disjoint(numbers: Sequence[int], queries: Sequence[_Query]) -> Iterator[list[int]]:
    """Every choice among the numbered queries in which no two cover the same axis."""
    yield []
    for place, number in enumerate(numbers):
        later = [
            other for other in numbers[place + 1 :] if not queries[other].covered & queries[number].covered
        ]
        yield from ([number, *rest] for rest in _disjoint(later, queries))


def _is_domain(counter: Counter, axis: Lookup) -> bool:
    return axis == counter.catalogue.domain(next(iter(axis.variables)))


def _support(counter: Counter, values: Sequence[Expression]) -> Lookup:
    """The keys at which any of some tables, all over the same variables, has a row."""
    catalogue = counter.catalogue
    parts = []
    for value in values:
        if isinstance(value, Equal):
            parts.append(multiply([*map(catalogue.domain, value.variables), value]))
        elif isinstance(value, Lookup):
            parts.append(value.present)
    if len(parts) == 1 and isinstance(parts[0], Lookup):
        return parts[0]
    return catalogue.union(list(dict.fromkeys(parts)), list(variables_of(values)))
