"""How each formula's count would change if a variable took another value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sqlmln.statistics.arrays import Array, Indices, add_up, ranges, scramble

_MOST_DENSE_CELLS = 2_000_000


@dataclass(frozen=True)
class FlipTable:
    """A row is a class of variables (atoms or blocks) whose alternatives change the counts alike.

    Row `r` has `alternatives[r]` alternatives: the other values that no hard formula forbids. They are
    numbered through the table, and alternative `a` has `lengths[a]` entries in `feature` and `change`.
    """

    features: int
    world: Indices
    predicate: Indices
    """The place of each row's predicate among those scored."""
    multiplicity: Array
    rate: Array
    """The chance that each of a row's variables had of being sampled."""
    alternatives: Indices
    lengths: Indices
    feature: Array
    change: Array

    @property
    def starts(self) -> Indices:
        return np.concatenate([[0], np.cumsum(self.alternatives)])

    def matrix(self) -> Any:
        """The changes, as alternatives × features: dense if small, or else a SciPy CSR array."""
        shape = len(self.lengths), self.features
        if shape[0] * shape[1] <= _MOST_DENSE_CELLS:
            dense = np.zeros(shape)
            dense[np.repeat(np.arange(shape[0]), self.lengths), self.feature] = self.change
            return dense
        from scipy.sparse import csr_array

        bounds = np.concatenate([[0], np.cumsum(self.lengths)]).astype(np.int32)
        return csr_array((self.change, self.feature.astype(np.int32, copy=False), bounds), shape)

    def take(self, rows: Indices) -> "FlipTable":
        chosen = ranges(self.starts[rows], self.alternatives[rows])
        entries = ranges((np.cumsum(self.lengths) - self.lengths)[chosen], self.lengths[chosen])
        by_row = self.world, self.predicate, self.multiplicity, self.rate, self.alternatives
        return FlipTable(
            self.features,
            *(column[rows] for column in by_row),
            self.lengths[chosen],  # type: ignore[call-arg]
            self.feature[entries],
            self.change[entries],
        )

    def merged(self) -> "FlipTable":
        """The same table with equal rows as one. It must be of one predicate, sampled at one rate."""
        marks = _sums(scramble(self.change, self.feature), self.lengths)
        signature = _sums(scramble(marks), self.alternatives) + scramble(self.world, 1)
        rows, multiplicity = add_up(signature, self.multiplicity)
        return replace(self.take(rows), multiplicity=multiplicity)

    @staticmethod
    def concatenate(tables: Sequence["FlipTable"], features: int) -> "FlipTable":
        def column(name: str, dtype: type) -> Array:
            return np.concatenate(
                [np.zeros(0, dtype), *(getattr(table, name).astype(dtype) for table in tables)]
            )

        return FlipTable(
            features,
            column("world", np.intp),
            column("predicate", np.intp),
            column("multiplicity", float),
            column("rate", float),
            column("alternatives", np.intp),
            column("lengths", np.intp),
            column("feature", np.int32),
            column("change", float),
        )


def _sums(marks: Array, lengths: Indices) -> Array:
    """The sums of consecutive runs. They wrap around, as hashes may."""
    running = np.concatenate([np.zeros(1, dtype=np.uint64), np.cumsum(marks)])
    ends = np.cumsum(lengths)
    return running[ends] - running[ends - lengths]  # type: ignore[no-any-return]
