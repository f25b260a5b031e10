"""What a model gives the optimiser, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sqlmln.errors import InputError

Floats = NDArray[np.float64]
Curvature = Literal["diagonal", "product", "full"] | None
Report = Callable[[str], None]

INTERRUPTED = "Not converged: it was interrupted, and these are the best weights so far."
OUT_OF_TIME = "Not converged: the time limit passed, and these are the best weights so far."

# Outside these, 1 / sd² or its products leave the range of a float.
_SMALLEST_SD = 1e-100


@dataclass(frozen=True)
class Evaluation:
    """An objective at one point. The curvature is minus the Hessian: a matrix, or its diagonal."""

    value: float
    gradient: Floats
    curvature: Floats | None = None
    times: Callable[[Floats], Floats] | None = None
    """The curvature times a vector. It comes with the diagonal, where "product" was asked for."""

    @property
    def diagonal(self) -> Floats | None:
        if self.curvature is None or self.curvature.ndim == 1:
            return self.curvature
        return np.diagonal(self.curvature)


class Objective(Protocol):
    """A function of `size` weights to maximise, usually a log-likelihood."""

    @property
    def size(self) -> int: ...

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        """The value and gradient. An objective may give less curvature than is asked for, or none."""
        ...


@dataclass(frozen=True)
class GaussianPrior:
    """The log-prior −Σ (w − mean)² / (2 sd²). Each field is one number, or one a weight; sd may be inf."""

    mean: float | Floats = 0.0
    sd: float | Floats = np.inf

    def __post_init__(self) -> None:
        if not np.all(np.asarray(self.sd) >= _SMALLEST_SD):
            raise InputError(
                f"The prior's standard deviation is {np.min(self.sd):g}. "
                "Give a number above 0, or inf for no prior."
            )

    @cached_property
    def precision(self) -> Floats:
        return np.asarray(self.sd, dtype=np.float64) ** -2.0

    def added_to(self, likelihood: Evaluation, weights: Floats) -> Evaluation:
        """The log-posterior, up to a constant."""
        distance = weights - self.mean
        pull = distance * self.precision
        curvature = likelihood.curvature
        if curvature is not None:
            precision = np.broadcast_to(self.precision, weights.shape)
            curvature = curvature + (precision if curvature.ndim == 1 else np.diag(precision))
        own = likelihood.times
        times = own and (lambda vector: own(vector) + self.precision * vector)
        return Evaluation(
            likelihood.value - float(distance @ pull) / 2, likelihood.gradient - pull, curvature, times
        )


@dataclass(frozen=True)
class Posterior:
    """An objective with its prior."""

    likelihood: Objective
    prior: GaussianPrior

    @property
    def size(self) -> int:
        return self.likelihood.size

    def evaluate(self, weights: Floats, curvature: Curvature = None) -> Evaluation:
        return self.prior.added_to(self.likelihood.evaluate(weights, curvature), weights)


@dataclass(frozen=True)
class Optimum:
    """Where an optimiser stopped, and in `reason` a sentence that says why."""

    weights: Floats
    objective: float
    """With the prior."""
    converged: bool
    iterations: int
    reason: str
    standard_errors: Floats | None = None
    """From the full curvature, where there is one. Infinite for a weight that nothing determines."""
    runaway: tuple[int, ...] = ()
    """The weights that have no finite optimum."""


def out_of_iterations(iterations: int) -> str:
    return f"Not converged after {iterations:,} iterations. Allow more, or use a stronger prior."
