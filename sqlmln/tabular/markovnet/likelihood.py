"""The log-likelihood of the modelled columns given the others, exact or sampled."""

from collections.abc import Sequence

import numpy as np

from sqlmln.optimise import Curvature, Estimate, Evaluation, Floats
from sqlmln.optimise.ascent import MOST_NEWTON_WEIGHTS
from sqlmln.tabular.markovnet.features import Feature
from sqlmln.tabular.markovnet.hidden import Listed, sum_hidden
from sqlmln.tabular.markovnet.rows import Rows

_BATCHES = 8


class Likelihood:
    """Σ log Z(row as it is known) − log Z(row with all the modelled columns hidden)."""

    def __init__(self, rows: Rows, features: Sequence[Feature], modelled: Sequence[int]) -> None:
        self.size = len(features)
        self.known = sum_hidden(rows, features)
        self.free = sum_hidden(rows.hiding(modelled).merged()[0], features)

    @property
    def is_exact(self) -> bool:
        return self.free.is_exact and self.known.is_exact

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        known, free = self.known.evaluate(weights, curvature), self.free.evaluate(weights, curvature)
        bend = None if free.curvature is None or known.curvature is None else free.curvature - known.curvature
        return Evaluation(known.value - free.value, known.gradient - free.gradient, bend)


class SampledLikelihood:
    """The gradient from persistent samples, with the curvature of complete data, as in EM."""

    def __init__(self, likelihood: Likelihood, rng: np.random.Generator) -> None:
        self.size, self._likelihood, self._rng = likelihood.size, likelihood, rng

    def estimate(self, weights: Floats, samples: int) -> Estimate:
        known, _ = self._batches(True, weights, samples, None)
        kind: Curvature = "full" if self.size <= MOST_NEWTON_WEIGHTS else "diagonal"
        free, covariance = self._batches(False, weights, samples, kind)
        return Estimate(np.broadcast_to(known - free, (_BATCHES, self.size)), covariance)

    def _batches(
        self, known: bool, weights: Floats, samples: int, curvature: Curvature
    ) -> tuple[Floats, Floats]:
        side = self._likelihood.known if known else self._likelihood.free
        if isinstance(side, Listed) or side.is_exact:
            parts = [side.evaluate(weights, curvature)]
        else:
            parts = [
                side.evaluate(weights, curvature, self._rng, samples // _BATCHES) for _ in range(_BATCHES)
            ]
        covariances = (part.curvature for part in parts if part.curvature is not None)
        return np.array([part.gradient for part in parts]), np.asarray(sum(covariances)) / len(parts)
