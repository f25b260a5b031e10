"""A Markov network by listing every state."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp


class Oracle:
    def __init__(self, sizes, features):
        self.sizes, self.features = sizes, features
        self.states = np.array(list(product(*map(range, sizes))), np.int32)
        self.truth = np.array(
            [np.all([self.states[:, c] == v for c, v in f], axis=0) for f in features], float
        ).T

    def log_sum(self, weights, row, hidden=()):
        free = (row < 0) | np.isin(range(len(row)), hidden)
        return logsumexp(self.truth[((self.states == row) | free).all(axis=1)] @ weights)

    def log_likelihood(self, weights, rows, modelled):
        return sum(self.log_sum(weights, row) - self.log_sum(weights, row, modelled) for row in rows)

    def pseudo_log_likelihood(self, weights, rows, modelled):
        return sum(self.log_likelihood(weights, rows, [column]) for column in modelled)

    def sample(self, weights, count, seed):
        scores = self.truth @ weights
        return np.random.default_rng(seed).choice(self.states, count, p=np.exp(scores - logsumexp(scores)))

    def given(self):
        return [{f"x{column}": value for column, value in feature} for feature in self.features]


def frame(rows):
    return pd.DataFrame(
        {f"x{i}": pd.Series(column, dtype="Int64").mask(column < 0) for i, column in enumerate(rows.T)}
    )


def with_holes(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, -1, rows).astype(np.int32)


SMALL = Oracle(
    (2, 3, 2, 4),
    [
        ((0, 1),),
        ((1, 2),),
        ((3, 0),),
        ((0, 0), (1, 1)),
        ((1, 2), (2, 1), (3, 3)),
        ((0, 1), (3, 2)),
        ((2, 0), (3, 1)),
    ],
)
WEIGHTS = np.array([0.5, -0.4, 0.3, 1.2, 1.5, -1.0, 0.8])
