"""A wide part with weights, and the sizes and scales that set the chains' and the search's effort."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sqlmln.infer.graph import Integers
from sqlmln.infer.part import Part
from sqlmln.infer.sampling.layout import Layout, Scores, State, new_state

_STRONG_WEIGHT = 2.0
_SMALL_LITERALS = 3_000
_MOST_REPAIRS, _REPAIR_VISITS = 0.25, 2.0
_FACTORS_LOOKED_AT = 5_000


@dataclass(frozen=True, eq=False)
class Model:
    part: Part
    layout: Layout
    weights: Scores

    @property
    def size(self) -> int:
        return len(self.part.literals)

    @property
    def is_small(self) -> bool:
        """Whether it costs little to spare no effort."""
        return self.size <= _SMALL_LITERALS

    @property
    def repair_rate(self) -> float:
        """Repair moves for each variable in a sweep. They cost more in dense parts, which get fewer."""
        degree = self.size / len(self.part.atoms)
        return _MOST_REPAIRS if self.is_small else min(_MOST_REPAIRS, _REPAIR_VISITS / degree)

    @cached_property
    def occurrence_weights(self) -> Scores:
        return self.weights.take(self.layout.occurrences[:, 0] >> 1)

    @cached_property
    def has_hard_factors(self) -> bool:
        return bool(self.weights.imag.any())

    @cached_property
    def is_stiff(self) -> bool:
        """Whether a hard or strong factor ties atoms together, so that single changes may not get far."""
        is_strong = (self.weights.imag != 0) | (np.abs(self.weights.real) >= _STRONG_WEIGHT)
        factors = np.flatnonzero(is_strong)
        starts = self.part.starts[factors]
        names_gate = self.part.literals[starts] >= 2 * len(self.part.atoms)
        return bool(np.any(names_gate | (self.part.starts[factors + 1] - starts > 1)))

    @cached_property
    def largest_weight(self) -> float:
        return float(np.abs(self.weights.real).max()) or 1.0

    @cached_property
    def small_weight(self) -> float:
        """The size that a tenth of the soft weights are below."""
        sizes = np.abs(self.weights.real[:: 1 + len(self.weights) // _FACTORS_LOOKED_AT])
        sizes = sizes[sizes > 1e-6 * self.largest_weight]
        return float(np.sort(sizes)[len(sizes) // 10]) if len(sizes) else self.largest_weight

    @cached_property
    def largest_pull(self) -> float:
        """The most that the soft factors on one node can weigh together."""
        sizes = np.abs(self.occurrence_weights.real)
        starts = self.layout.occurrence_starts
        return float(np.add.reduceat(sizes, starts[:-1][np.diff(starts) > 0]).max()) or 1.0

    def new_state(self, values: Integers) -> State:
        return new_state(self.layout, values, (self.weights, self.occurrence_weights))

    def random_values(self, rng: np.random.Generator) -> Integers:
        return rng.integers(self.part.cardinality)
