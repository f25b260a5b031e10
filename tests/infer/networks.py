"""Random small networks, and enumeration that works on the conjunctions as they were given."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from sqlmln.infer.build import GraphBuilder
from sqlmln.infer.graph import FactorGraph


@dataclass
class Case:
    graph: FactorGraph
    weights: np.ndarray
    states: np.ndarray
    """Every state that the blocks and hard formulas allow."""
    counts: np.ndarray

    @property
    def scores(self):
        return self.counts @ self.weights

    @property
    def log_partition(self):
        return np.logaddexp.reduce(self.scores)

    @property
    def distribution(self):
        return np.exp(self.scores - self.log_partition)

    @property
    def marginals(self):
        return self.distribution @ self.states

    def index(self, state):
        (row,) = np.flatnonzero((self.states == state).all(axis=1))
        return row


def random_case(seed, atom_count=11, feature_count=6):
    """The seed's bits turn on hard formulas, blocks, nesting and very large weights."""
    rng = np.random.default_rng(seed)
    has_hard, has_blocks, is_nested, has_large = (seed >> bit & 1 for bit in range(4))
    block_of = rng.choice([-1, -1, 0, 5, 7], atom_count) if has_blocks else np.full(atom_count, -1)
    states = np.array(list(product([False, True], repeat=atom_count)))
    for block in set(block_of) - {-1}:
        states = states[states[:, block_of == block].sum(axis=1) == 1]

    builder = GraphBuilder(atom_count, feature_count, block_of)
    nodes, counts = list(states.T), np.zeros((len(states), feature_count))
    allowed = np.ones(len(states), bool)
    for formula in range(rng.integers(3, 25)):
        length = rng.choice([0, 1, 2, 3, 4, 10], p=[0.02, 0.2, 0.4, 0.23, 0.1, 0.05])
        named = rng.choice(len(nodes) if is_nested else atom_count, length, replace=length < 10)
        negated = rng.integers(2, size=length)
        truth = np.ones(len(states), bool)
        for node, sign in zip(named, negated, strict=True):
            truth &= nodes[node] != sign
        nodes.append(truth)
        if has_hard and rng.random() < (0.35 if length > 1 else 0.1):
            builder.add([2 * named + negated], forbidden_by=formula)
            allowed &= ~truth
        else:
            feature, count = rng.integers(-1, feature_count), rng.choice([-2, -1, 1, 1])
            builder.add([2 * named + negated], feature=feature, count=count)
            counts[:, feature] += count * truth * (feature >= 0)
    weights = rng.normal(0, 1.5, feature_count)
    if has_large:
        weights[:2] = 999, -12
    return Case(builder.build(), weights, states[allowed], counts[allowed])


def satisfiable_cases(seeds):
    return [case for case in map(random_case, seeds) if len(case.states)]
