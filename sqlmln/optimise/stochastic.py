"""Second-order ascent where the gradient and the curvature come from persistent samples."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sqlmln.optimise.ascent import MOST_NEWTON_WEIGHTS, check_iterations
from sqlmln.optimise.curvature import solve, variances, with_diagonal
from sqlmln.optimise.objective import (
    INTERRUPTED,
    OUT_OF_TIME,
    Floats,
    GaussianPrior,
    Report,
    out_of_iterations,
)
from sqlmln.progress import Deadline

_BATCHES = 16
# A gradient within this many times its own noise (in squares) no longer shows the way.
_NOISE_FLOOR = 3.0
_LEAST_DAMPING = 1e-4


@dataclass(frozen=True)
class Estimate:
    """A log-likelihood's gradient from each of some independent batches (rows), and its curvature."""

    gradients: Floats
    curvature: Floats
    """A matrix, or its diagonal."""

    @classmethod
    def from_counts(cls, observed: Floats, draws: Floats, copies: float = 1.0) -> "Estimate":
        """For `copies` independent worlds with `observed` counts in all, from the samples' counts."""
        draws = np.asarray(draws, np.float64)
        means = np.array([batch.mean(axis=0) for batch in np.array_split(draws, min(_BATCHES, len(draws)))])
        centred = draws - draws.mean(axis=0)
        squares = centred.T @ centred if len(observed) <= MOST_NEWTON_WEIGHTS else (centred**2).sum(axis=0)
        return cls(observed - copies * means, squares * (copies / len(draws)))


class SampledObjective(Protocol):
    @property
    def size(self) -> int: ...

    def estimate(self, weights: Floats, samples: int) -> Estimate:
        """Draw about `samples` more samples at these weights, going on from where the chains stand."""
        ...


@dataclass(frozen=True)
class SampledOptimum:
    """Where `maximise_sampled` stopped. Samples give no value of the objective."""

    weights: Floats
    converged: bool
    iterations: int
    reason: str
    standard_errors: Floats | None = None
    monte_carlo_errors: Floats | None = None
    """How far each weight may be from the optimum that exact inference would find (one sd)."""


def maximise_sampled(
    objective: SampledObjective,
    prior: GaussianPrior,
    start: Floats | None = None,
    *,
    samples: int = 200,
    most_samples: int = 20_000,
    tolerance: float = 0.2,
    iterations: int | None = None,
    deadline: Deadline | None = None,
    report: Report | None = None,
) -> SampledOptimum:
    """Take damped Newton steps until the Monte Carlo error is below `tolerance` standard errors.

    A step that the next gradient shows to have overshot is taken back, and the damping rises. Once the
    gradient is lost in its noise the samples double, up to `most_samples`, and the steps shrink so that the
    weights are the mean of the Newton targets, weighted by their samples.
    """
    check_iterations(iterations)
    weights = np.zeros(objective.size) + (prior.mean if start is None else start)
    if objective.size == 0:
        return SampledOptimum(weights, True, 0, "There is nothing to fit.")
    precision = np.broadcast_to(prior.precision, weights.shape)
    move, promised = np.zeros_like(weights), 0.0
    damping, pooled, settled, taken = 1.0, 0, 0, 0
    errors = noise = None
    reason = out_of_iterations(iterations or 200)
    try:
        for taken in range(1, (iterations or 200) + 1):
            estimate = objective.estimate(weights, samples)
            gradients = estimate.gradients - precision * (weights - prior.mean)
            gradient, batches = gradients.mean(axis=0), len(gradients)
            slopes = gradients @ move
            if promised and slopes.mean() + 2 * slopes.std() / np.sqrt(batches) < -promised:
                move, promised, damping = move / 4, promised / 4, min(1e12, max(4 * damping, 0.01))
                weights = weights - 3 * move
                pooled = settled = 0
            else:
                # A count that never varied in the samples has no curvature, but may have a gradient.
                floor = precision + np.abs(gradient) / max(1.0, np.sqrt(samples) / 4)
                curvature = with_diagonal(estimate.curvature, floor)
                targets = solve(curvature, gradients)
                scatter = (targets - targets.mean(axis=0)) / np.sqrt(batches * max(1, batches - 1))
                signal = float(gradient @ targets.mean(axis=0))
                jitter = float(np.sum(scatter * (gradients - gradient))) / np.sqrt(
                    batches * max(1, batches - 1)
                )
                lost = signal <= _NOISE_FLOOR * jitter + 1e-9
                pooled, settled = (pooled + samples, settled + 1) if lost else (pooled // 2, 0)
                share = samples / pooled if lost else samples / (pooled + samples)

                diagonal = curvature if curvature.ndim == 1 else np.diagonal(curvature)
                damped = with_diagonal(curvature, damping * (diagonal + np.abs(gradient)))
                move = share * solve(damped, gradient)
                if not np.isfinite(move).all():
                    reason = "Not converged: the samples give no finite step. Use a stronger prior."
                    break
                weights, promised = weights + move, float(gradient @ move)
                damping = max(_LEAST_DAMPING, damping / 2)
                noise = np.sqrt(share * np.sum(scatter**2, axis=0))
                if settled >= 3 and share * jitter <= tolerance**2 * objective.size:
                    errors = np.sqrt(variances(with_diagonal(estimate.curvature, precision)))
                    reason = f"Converged after {taken:,} iterations, to within the Monte Carlo error."
                    break
                if lost:
                    samples = max(samples, min(most_samples, 2 * samples))
            if report:
                report(f"iteration {taken}, {samples:,} samples")
            if deadline and deadline.passed:
                reason = OUT_OF_TIME
                break
    except KeyboardInterrupt:
        reason = INTERRUPTED
    return SampledOptimum(weights, errors is not None, taken, reason, errors, noise)
