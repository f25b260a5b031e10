"""The factor graph: a ground network in arrays, without weights.

Atoms and factors are both *nodes*: atom `a` is node `a`, and factor `f` is node `atom_count + f`.
A *literal* is `2 * node` (the node is true) or `2 * node + 1` (it is false), so `literal ^ 1` negates it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sqlmln.errors import InputError

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Booleans = NDArray[np.bool_]


class UnsatisfiableError(InputError):
    """No state satisfies the hard formulas numbered in `formulas`, together with the blocks.

    `proven` is false where a search gave up, so that such a state may yet exist.
    """

    def __init__(self, formulas: Iterable[int], proven: bool = True) -> None:
        self.formulas = tuple(sorted({int(formula) for formula in formulas}))
        self.proven = proven
        finding = "No state satisfies" if proven else "The search found no state that satisfies"
        numbers = ", ".join(map(str, self.formulas))
        super().__init__(f"{finding} the hard formulas {numbers}. Give one a weight, or mend the evidence.")


def literal(node: ArrayLike, truth: ArrayLike = True) -> Integers:
    """The literals that say `node` has the value `truth`. Both broadcast."""
    return np.asarray(2 * np.asarray(node, np.int32) + ~np.asarray(truth, bool))


def offsets(lengths: ArrayLike) -> Integers:
    """Where each of some consecutive runs starts, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def take_rows(starts: Integers, rows: Integers) -> tuple[Integers, Integers]:
    """Select rows of a ragged array: their new starts, and the old position of each of their entries."""
    lengths = starts[rows + 1] - starts[rows]
    new_starts = offsets(lengths)
    positions = np.repeat(starts[rows] - new_starts[:-1], lengths)
    positions += np.arange(len(positions))
    return new_starts, positions


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """log-score(x) = Σ_f [factor f is true in x] · (counts @ weights)[f]. `GraphBuilder` makes one.

    Factor `f` is the conjunction of `literals[starts[f]:starts[f + 1]]`, which name atoms or earlier factors.
    With no literals it is always true, and carries the constant part of the counts. A clause is the
    conjunction of its negated literals with a negative count.
    """

    block_of: Integers
    """For each atom, its block (of whose atoms exactly one is true), or -1."""
    starts: Integers
    literals: Integers
    counts: Any
    """A SciPy CSR array of floats, factors × features."""
    forbidden_by: Integers
    """For each factor, the hard formula that forbids it to be true, or -1."""

    @property
    def atom_count(self) -> int:
        return len(self.block_of)

    @property
    def factor_count(self) -> int:
        return len(self.forbidden_by)

    @property
    def feature_count(self) -> int:
        return int(self.counts.shape[1])

    @cached_property
    def is_nested(self) -> bool:
        """Whether any literal names a factor."""
        return bool(self.literals.max(initial=-1) >= 2 * self.atom_count)

    def any_literal(self, marked: Booleans) -> Booleans:
        """For each factor, whether any of its literals is marked."""
        found: Booleans = np.logical_or.reduceat(np.append(marked, False), self.starts[:-1])
        return found & (self.starts[1:] > self.starts[:-1])

    def factor_truth(self, state: Booleans) -> Booleans:
        """Which factors are true in a state, which gives each atom's truth."""
        values = np.concatenate((np.asarray(state, bool), np.zeros(self.factor_count, bool)))
        while True:  # Each round settles one more level of nesting.
            literal_is_false = np.stack((~values, values), axis=1).ravel()
            truth = ~self.any_literal(literal_is_false[self.literals])
            if not self.is_nested or np.array_equal(truth, values[self.atom_count :]):
                return truth
            values[self.atom_count :] = truth

    def feature_counts(self, state: Booleans) -> Floats:
        """n(x): each feature's count in a state."""
        return np.asarray(self.counts.T @ self.factor_truth(state).astype(np.float64))

    def violations(self, state: Booleans) -> Integers:
        """The hard formulas that a state breaks."""
        return np.unique(self.forbidden_by[self.factor_truth(state) & (self.forbidden_by >= 0)])
