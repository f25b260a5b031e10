"""A likelihood's curvature, estimated from its gradients.

On a factor graph the exact curvature takes two passes for each feature, and a gradient one pass in all.
"""

from collections.abc import Sequence

import numpy as np

from sqlmln.optimise import Curvature, Evaluation, Floats
from sqlmln.optimise.likelihood import Likelihood
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.rows import Rows

_CELLS_IN_BATCH = 4_000_000


class Secant:
    """Starts from the features' covariance in the data, which a good fit shares, and mends it by BFGS.

    The curvature only steers the steps, so the optimum is still exact.
    """

    def __init__(self, likelihood: Likelihood, rows: Rows, features: Sequence[Feature]) -> None:
        self.size, self._likelihood = likelihood.size, likelihood
        # One more row for each feature keeps the matrix invertible.
        self._curvature = _covariance(rows, features) + np.eye(self.size)
        self._last: tuple[Floats, Floats] | None = None

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        here = self._likelihood.evaluate(weights)
        if self._last is not None:
            step, fall = weights - self._last[0], self._last[1] - here.gradient
            expected = self._curvature @ step
            if step @ fall > 1e-6 * (step @ expected) > 0:
                gained = np.outer(fall, fall / (step @ fall))
                self._curvature = self._curvature + gained - np.outer(expected, expected / (step @ expected))
        self._last = weights.copy(), here.gradient.copy()
        return Evaluation(here.value, here.gradient, self._curvature.copy() if curvature else None)


def _covariance(rows: Rows, features: Sequence[Feature]) -> Floats:
    """Of the features' counts. Rows are taken in batches, and a hidden cell meets no condition."""
    mean = rows.feature_counts(features) / rows.counts.sum()
    covariance = np.zeros((len(features), len(features)))
    for numbers in np.array_split(np.arange(len(rows)), 1 + len(rows) * len(features) // _CELLS_IN_BATCH):
        batch = rows.take(numbers)
        centred = (
            np.array([batch.meet(feature) for feature in features]) - mean[:, None]
        ) * batch.counts**0.5
        covariance += centred @ centred.T
    return covariance
