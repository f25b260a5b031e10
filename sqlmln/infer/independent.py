"""Closed forms, for variables that share no factor with another."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from sqlmln.infer.graph import Booleans, FactorGraph, Floats, Integers, UnsatisfiableError
from sqlmln.infer.part import Part
from sqlmln.infer.results import Covariance, Expectations


def independent_nodes(graph: FactorGraph) -> tuple[Booleans, Booleans]:
    """Mark the atoms whose variable has only factors of one literal; and those factors, with the constant."""
    lengths = np.diff(graph.starts)
    coupled = np.zeros(graph.atom_count + graph.factor_count, bool)
    coupled[graph.literals[np.repeat(lengths > 1, lengths)] >> 1] = True
    atoms = coupled[: graph.atom_count]
    atoms |= np.isin(graph.block_of, graph.block_of[atoms & (graph.block_of >= 0)])
    coupled[graph.atom_count :] = True
    factors = lengths == 0
    factors[lengths == 1] = ~coupled[graph.literals[graph.starts[:-1][lengths == 1]] >> 1]
    return ~atoms, factors


class Independent:
    """Each variable is a softmax over its values: P(value) ∝ exp(gains @ weights)."""

    def __init__(self, graph: FactorGraph, part: Part) -> None:
        self.atoms = part.atoms
        self._part = part
        self._firsts = part.value_starts[:-1]
        self._variable = np.repeat(np.arange(len(part.cardinality)), part.cardinality)

        # A negated atom is 1 − atom: its counts go to the constant, and against the atom.
        counts = graph.counts[part.factors]
        unary = np.flatnonzero(np.diff(part.starts))
        slots, negated = part.slot_of[part.literals >> 1], (part.literals & 1).astype(bool)
        signs = csr_array((1.0 - 2 * negated, (slots, unary)), shape=(len(self._variable), len(part.factors)))
        self._gains = signs @ counts
        in_constant = np.ones(len(part.factors))
        in_constant[unary] = negated
        self._constant = counts.T @ in_constant
        self._allowed = self._allowed_values(slots, negated, part.forbidden_by[unary])
        if np.any(always_broken := np.delete(part.forbidden_by, unary) + 1):
            raise UnsatisfiableError(always_broken[always_broken > 0] - 1)

    def probabilities(self, weights: Floats) -> Floats:
        return self._softmax(weights)[0][self._part.slot_of]

    def most_probable(self, weights: Floats) -> Booleans:
        return self._best(self._scores(weights))

    def sample(self, weights: Floats, count: int, rng: np.random.Generator) -> Booleans:
        scores = self._scores(weights)
        states = np.empty((count, len(self.atoms)), bool)
        batch = 1 + 2**20 // (1 + len(scores))
        for first in range(0, count, batch):
            rows = states[first : first + batch]
            rows[:] = self._best(scores + rng.gumbel(size=(len(rows), len(scores))))
        return states

    def expectations(self, weights: Floats, covariance: Covariance) -> Expectations:
        probabilities, log_partition = self._softmax(weights)
        counts = self._constant + self._gains.T @ probabilities
        spread = None
        if covariance:
            weighted = self._gains.multiply(probabilities[:, None]).tocsr()
            means = self._sum_by_variable @ weighted
            if covariance == "full":
                spread = (self._gains.T @ weighted - means.T @ means).toarray()
            else:
                squares = self._gains.multiply(weighted).sum(axis=0)
                spread = np.maximum(squares - means.multiply(means).sum(axis=0), 0)
        return Expectations(log_partition, counts, np.zeros(len(counts)), spread)

    @cached_property
    def _sum_by_variable(self) -> Any:
        size = len(self._variable)
        return csr_array((np.ones(size), np.arange(size), self._part.value_starts), (len(self._firsts), size))

    def _allowed_values(self, slots: Integers, negated: Booleans, forbidden_by: Integers) -> Booleans:
        hard = forbidden_by >= 0
        required = np.bincount(slots[hard & negated], minlength=len(self._variable))
        allowed: Booleans = required == np.add.reduceat(required, self._firsts)[self._variable]
        allowed[slots[hard & ~negated]] = False
        stuck = np.flatnonzero(~np.logical_or.reduceat(allowed, self._firsts))
        if len(stuck):
            raise UnsatisfiableError(forbidden_by[hard & (self._variable[slots] == stuck[0])])
        return allowed

    def _scores(self, weights: Floats) -> Floats:
        return np.where(self._allowed, self._gains @ weights, -np.inf)

    def _softmax(self, weights: Floats) -> tuple[Floats, float]:
        scores = self._scores(weights)
        peaks = np.maximum.reduceat(scores, self._firsts)
        shares = np.exp(scores - peaks[self._variable])
        totals = np.add.reduceat(shares, self._firsts)
        return shares / totals[self._variable], float(
            (peaks + np.log(totals)).sum() + self._constant @ weights
        )

    def _best(self, scores: Floats) -> Booleans:
        """The first value with the top score, so that an indifferent atom is false."""
        is_top = scores == np.maximum.reduceat(scores, self._firsts, axis=-1)[..., self._variable]
        slots = np.where(is_top, np.arange(len(self._variable)), len(self._variable))
        return self._part.truth(np.minimum.reduceat(slots, self._firsts, axis=-1) - self._firsts)
