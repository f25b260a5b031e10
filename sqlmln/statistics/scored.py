"""Which atoms pseudo-likelihood scores: all that are known, or a sample of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sqlmln.errors import InputError
from sqlmln.logic.formula import Variable
from sqlmln.logic.model import Predicate
from sqlmln.sql import estimate
from sqlmln.sql.algebra import ONE, Expression, Lookup, multiply
from sqlmln.sql.evidence import Relation
from sqlmln.sql.planner import Planner, atom_variables
from sqlmln.statistics.sampling import draw_seed, usable_rate

_FEWEST_ATOMS = 300


@dataclass(frozen=True)
class Scope:
    """The rows of a view, to which a query is narrowed."""

    name: str
    relation: Relation
    types: tuple[str, ...]

    def on(self, planner: Planner, predicate: Predicate) -> Lookup:
        """Whether an atom is in the view. Each column narrows the first argument of its type that is left."""
        free, arguments = list(atom_variables(predicate)), []
        for name in self.types:
            argument = next((variable for variable in free if variable.type == name), None)
            if argument is None:
                raise InputError(
                    f"The view {self.name} has a column of type {name}, which fits no argument of "
                    f"{predicate.name}({', '.join(predicate.types)}). Name its columns after those types."
                )
            free.remove(argument)
            arguments.append(argument)
        return planner.catalogue.relation(self.relation, arguments)


@dataclass(frozen=True)
class Stratum:
    """Some variables of one predicate: its atoms, or its blocks.

    They are the combinations of a row from each axis at which `condition` is 1.
    """

    predicate: Predicate
    planner: Planner
    axes: tuple[Lookup, ...]
    condition: Expression
    rate: float = 1.0
    """The chance that each had of being sampled."""

    @property
    def keys(self) -> list[Variable]:
        return variable_keys(self.predicate)

    @property
    def values(self) -> list[Variable]:
        """The variables for a block's value."""
        return [atom_variables(self.predicate)[place] for place in self.predicate.exclusive]

    @property
    def expected_size(self) -> float:
        return estimate.expected_rows(self.axes, self.planner.evidence)

    @property
    def size(self) -> Expression:
        return self.planner.sum_out(multiply([*self.axes, self.condition]), self.keys)


def variable_keys(predicate: Predicate) -> list[Variable]:
    """The arguments that tell a predicate's variables apart: all but a block's value."""
    return [key for place, key in enumerate(atom_variables(predicate)) if place not in predicate.exclusive]


def scored_variables(planner: Planner, predicate: Predicate, scope: Scope | None = None) -> Stratum:
    """All the variables of a predicate whose value is known."""
    atom, keys = atom_variables(predicate), variable_keys(predicate)
    known = (planner.settled if predicate.exclusive else planner.is_known)(predicate.name, atom)
    narrowed = in_scope(planner, predicate, scope)
    listed = [
        one for one in (narrowed, known) if isinstance(one, Lookup) and len(one.variables) == len(keys) > 0
    ]
    axes = tuple(listed[:1] or map(planner.catalogue.domain, keys))
    return Stratum(predicate, planner, axes, known * narrowed)


def in_scope(planner: Planner, predicate: Predicate, scope: Scope | None) -> Expression:
    """Whether a variable is in the scope. A block is, if any of its atoms is."""
    if scope is None:
        return ONE
    rows, keys = scope.on(planner, predicate), variable_keys(predicate)
    values = [variable for variable in rows.variables if variable not in keys]
    return planner.exists(rows, values) if values else rows


def sample_variables(whole: Stratum, rate: float, rng: np.random.Generator) -> Sequence[Stratum]:
    """A sample of the variables. True atoms are often rare, so they are drawn apart from the false ones."""
    if whole.predicate.exclusive:
        return [_sampled(whole, rate, rng)]
    true = whole.planner.true(whole.predicate.name, whole.keys)
    false = _sampled(replace(whole, condition=whole.condition * (ONE - true)), rate, rng)
    return [whole] if false.rate == 1 else [_sampled(replace(whole, axes=(true,)), rate, rng), false]


def _sampled(stratum: Stratum, rate: float, rng: np.random.Generator) -> Stratum:
    """Sample the longest axis. Each of its rows brings all its atoms, which need not be listed."""
    longest = max(stratum.axes, key=lambda axis: axis.table.rows, default=None)
    if (
        longest is None
        or (rate := usable_rate(rate, math.ceil(longest.table.expected_rows), _FEWEST_ATOMS)) == 1
    ):
        return stratum
    rows = stratum.planner.catalogue.sample(longest, rate, draw_seed(rng))
    axes = tuple(rows if axis is longest else axis for axis in stratum.axes)
    return replace(stratum, planner=stratum.planner.within(rows), axes=axes, rate=rate)
