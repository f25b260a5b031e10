"""The likelihood of a log-linear model in which some values may be missing."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from sqlmln.optimise.ascent import MOST_NEWTON_WEIGHTS
from sqlmln.optimise.objective import Curvature, Evaluation, Floats
from sqlmln.optimise.stochastic import Estimate

Covariance = Literal["full", "diagonal"] | None

_BATCHES = 8


class LogPartition(Protocol):
    """log Z over some set of states, as a function of the weights."""

    @property
    def is_exact(self) -> bool: ...

    def evaluate(
        self,
        weights: Floats,
        curvature: Covariance = None,
        rng: np.random.Generator | None = None,
        samples: int = 200,
    ) -> Evaluation:
        """log Z (NaN if it is sampled), and the counts' expectation and covariance."""
        ...


@dataclass(frozen=True)
class Likelihood:
    """log Z over the states that agree with the data, less log Z over all states.

    Where values are missing, the first term's gradient is EM's expected counts, and a step that gains on this
    objective is a step of generalised EM.
    """

    size: int
    known: LogPartition
    free: LogPartition
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def is_exact(self) -> bool:
        return self.free.is_exact and self.known.is_exact

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        """A diagonal only scales steps, so it is that of complete data, which is never negative."""
        free = self.free.evaluate(weights, "diagonal" if curvature == "product" else curvature)
        known = self.known.evaluate(weights, "full" if curvature == "full" else None)
        bend = free.curvature
        if bend is not None and known.curvature is not None:
            bend = bend - known.curvature
        return Evaluation(known.value - free.value, known.gradient - free.gradient, bend)

    def estimate(self, weights: Floats, samples: int) -> Estimate:
        """The gradient from persistent samples, with the curvature of complete data."""
        known, _ = self._batches(self.known, weights, samples, None)
        kind: Covariance = "full" if self.size <= MOST_NEWTON_WEIGHTS else "diagonal"
        free, covariance = self._batches(self.free, weights, samples, kind)
        return Estimate(np.broadcast_to(known - free, (_BATCHES, self.size)), covariance)

    def _batches(
        self, side: LogPartition, weights: Floats, samples: int, curvature: Covariance
    ) -> tuple[Floats, Floats]:
        batches = 1 if side.is_exact else _BATCHES
        parts = [side.evaluate(weights, curvature, self.rng, samples // batches) for _ in range(batches)]
        covariances = (part.curvature for part in parts if part.curvature is not None)
        return np.array([part.gradient for part in parts]), np.asarray(sum(covariances)) / batches
