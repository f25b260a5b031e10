"""Evaluating an expression on many rows at once.

The rows fix some of its variables. The others, `+` variables and a block's value, range over listed keys,
and what depends on them is kept sparse.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from sqlmln.errors import LimitError
from sqlmln.logic.formula import Variable
from sqlmln.sql.algebra import Equal, Expression, Leaf, Lookup, Positive, Sum
from sqlmln.statistics.arrays import Array, Indices, add_up, matches

Ranges = Mapping[Variable, Array]
"""The keys that each ranging variable takes."""

MOST_ENTRIES = 400_000_000


@dataclass(frozen=True)
class Entries:
    """Values at some rows and, for some ranging variables, at some places in their ranges."""

    row: Indices
    places: Mapping[Variable, Indices]
    value: Array

    def take(self, chosen: Array, value: Array | None = None) -> "Entries":
        places = {variable: place[chosen] for variable, place in self.places.items()}
        return Entries(self.row[chosen], places, self.value[chosen] if value is None else value)

    def flat(self, variables: Sequence[Variable], ranges: Ranges, start: Array | None = None) -> Indices:
        """One number for each combination of `start` and the places of `variables`; the last runs fastest."""
        number = np.zeros(len(self.row), dtype=np.intp) if start is None else start
        for variable in variables:
            number = number * len(ranges[variable]) + self.places[variable]
        return number


@dataclass(frozen=True)
class Field:
    """The sum of a value for each row, or one for all, and of some entries."""

    dense: Any
    sparse: Sequence[Entries] = ()


class Rows(Protocol):
    """Atoms, or classes of atoms that no table tells apart."""

    @property
    def world(self) -> Indices: ...

    @property
    def multiplicity(self) -> Array: ...

    def leaf(self, leaf: Leaf, ranges: Ranges, dtype: DTypeLike) -> Field:
        """A table's value, or that of an equality of one pair."""
        ...


def simple_leaves(expressions: Sequence[Expression]) -> list[Leaf]:
    """The leaves that evaluation asks the rows for."""
    leaves = (leaf for expression in expressions for leaf in expression.leaves)
    return list(dict.fromkeys(part for leaf in leaves for part in _parts(leaf)))


def _parts(leaf: Leaf) -> Sequence[Leaf]:
    return [Equal((pair,)) for pair in leaf.pairs] if isinstance(leaf, Equal) else [leaf]


class Evaluator:
    def __init__(self, rows: Rows, ranges: Ranges | None = None, dtype: DTypeLike = np.float64) -> None:
        self.rows, self.ranges, self.dtype = rows, ranges or {}, dtype
        self.size = len(rows.world)

    def dense(self, expression: Expression) -> Array:
        """The value on each row of an expression that has no ranging variable."""
        return self._full(self.field(expression).dense)

    def entries(self, expression: Expression, variables: Sequence[Variable]) -> Entries:
        """All the values other than 0, in order of row and then of each variable's place."""
        field = self.field(expression)
        dense = self._full(field.dense)
        rows = np.flatnonzero(dense)
        own = Entries(rows, {}, dense[rows])
        return self._merged([own, *field.sparse], variables) if variables else own

    def field(self, expression: Expression) -> Field:
        if isinstance(expression, Lookup | Equal):
            return reduce(
                self._times, (self.rows.leaf(one, self.ranges, self.dtype) for one in _parts(expression))
            )
        fields = [self.field(child) for child in expression.children]
        if isinstance(expression, Positive):
            return self._positive(fields[0])
        if not isinstance(expression, Sum):
            return reduce(self._times, fields)
        dense, sparse = expression.constant, []
        for field, coefficient in zip(fields, expression.terms.values(), strict=True):
            dense = dense + coefficient * field.dense
            sparse += [Entries(part.row, part.places, coefficient * part.value) for part in field.sparse]
        return Field(dense, sparse)

    def _full(self, dense: Any) -> Array:
        return np.full(self.size, dense, dtype=self.dtype) if np.ndim(dense) == 0 else dense

    def _times(self, left: Field, right: Field) -> Field:
        sparse = [self._joined(first, second) for first in left.sparse for second in right.sparse]
        for parts, dense in (left.sparse, right.dense), (right.sparse, left.dense):
            for part in parts if np.any(dense) else ():
                value = part.value * self._full(dense)[part.row]
                sparse.append(part.take(value != 0, value[value != 0]))
        return Field(left.dense * right.dense, sparse)

    def _joined(self, first: Entries, second: Entries) -> Entries:
        shared = [variable for variable in first.places if variable in second.places]
        here, there = matches(*(part.flat(shared, self.ranges, part.row) for part in (first, second)))
        first, second = first.take(here), second.take(there)
        return Entries(first.row, {**first.places, **second.places}, first.value * second.value)

    def _positive(self, field: Field) -> Field:
        base = self._full(field.dense)
        dense = (base > 0).astype(np.int8).astype(self.dtype)
        if not field.sparse:
            return Field(dense)
        part = self._merged(field.sparse, list({one: None for part in field.sparse for one in part.places}))
        return Field(
            dense, [Entries(part.row, part.places, (base[part.row] + part.value > 0) - dense[part.row])]
        )

    def _merged(self, parts: Sequence[Entries], variables: Sequence[Variable]) -> Entries:
        parts = [self._spread(part, variables) for part in parts]
        whole = Entries(
            np.concatenate([part.row for part in parts]),
            {variable: np.concatenate([part.places[variable] for part in parts]) for variable in variables},
            np.concatenate([part.value for part in parts]),
        )
        return whole.take(*add_up(whole.flat(variables, self.ranges, whole.row), whole.value))

    def _spread(self, part: Entries, variables: Sequence[Variable]) -> Entries:
        """Repeat entries over the ranges of the variables that they don't depend on."""
        missing = [variable for variable in variables if variable not in part.places]
        check_entries(len(part.row) * math.prod(len(self.ranges[variable]) for variable in missing))
        for variable in missing:
            count, size = len(part.row), len(self.ranges[variable])
            part = part.take(np.repeat(np.arange(count), size))
            part = Entries(part.row, {**part.places, variable: np.tile(np.arange(size), count)}, part.value)
        return part


def check_entries(count: int) -> None:
    if count > MOST_ENTRIES:
        raise LimitError(
            f"The atoms and their alternatives come to {count:,} numbers, and the limit is {MOST_ENTRIES:,}. "
            "Score fewer predicates with --query, or fewer atoms with --sample."
        )
